"""Tool-integrated generation: calls, the sandbox that runs them, and undoing those that fail."""
