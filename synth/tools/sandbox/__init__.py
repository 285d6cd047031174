"""Run a model's Python or shell commands where they can reach nothing of the machine."""
