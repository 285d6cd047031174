"""Easier forms of hard problems, after Cog-DRIFT (arXiv 2604.04767)."""
