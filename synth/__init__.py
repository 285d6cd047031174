"""Engines, the verifier, and the methods that diagnose, correct and reformulate."""
