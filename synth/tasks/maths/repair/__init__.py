"""Mend a wrong step by its arithmetic, and check a correction's working."""
