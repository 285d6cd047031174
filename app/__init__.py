"""Corrigo turns a language model's own mistakes into verified training data."""
