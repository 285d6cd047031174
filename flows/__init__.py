"""Prefect flows. No other folder imports Prefect."""

import os

# Prefect reads this as it is imported, and would otherwise report usage to its makers.
os.environ.setdefault("DO_NOT_TRACK", "1")
