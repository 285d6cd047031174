"""The `transformers` engine: a model in this process."""

import os

# By default a waiting OpenMP thread spins for milliseconds. When cores are shared, it spins on the
# core that the thread it waits for needs, and a step takes tens of times as long. The runtime reads
# this once, when torch is imported, which is why it is set as early as the recipe is.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
