"""The tables of a corpus, one frozen record each. Importing this package registers them all."""

from corrigo.storage.records import (
    accounts,
    attempts,
    corrections,
    decisions,
    diagnoses,
    notes,
    problems,
    training,
    variants,
)
from corrigo.storage.records.table import TABLES

__all__ = [
    "TABLES",
    "accounts",
    "attempts",
    "corrections",
    "decisions",
    "diagnoses",
    "notes",
    "problems",
    "training",
    "variants",
]
