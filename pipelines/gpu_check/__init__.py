"""`corrigo gpu-check`: every path that uses a GPU, run on tiny random models."""
