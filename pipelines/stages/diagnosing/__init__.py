"""The parts of the diagnose stage: which rows each works on, and what it stores."""
