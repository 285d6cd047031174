"""Run a model's Python where it can reach nothing of the machine."""
