"""The `search` kind: questions that are answered by searching passages."""
