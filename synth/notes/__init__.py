"""The experience bank (DGO, Mistake Notebook Learning, error-aware prompting)."""
