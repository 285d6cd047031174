"""Versions: how they are made, compared, checked and collected."""
