"""Training, evaluation and the loop, as plain functions."""
