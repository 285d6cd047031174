"""The `code` kind: a Python program, judged by running its tests."""
