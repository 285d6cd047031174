"""One stage of training, run by TRL in processes of its own."""

import os

# TRL would otherwise report each trainer that is made to the Hub.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Its minor version is pinned, so `rollout_func` cannot change under us.
os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")
