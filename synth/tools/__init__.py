"""Tool-integrated generation: calls, the sandbox that runs them, and the traces that they leave."""
