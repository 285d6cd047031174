"""Content-derived ids. They are part of the stored format: the same input keeps its id for good."""

import hashlib
import json
import unicodedata

# 96 bits: a collision among a billion rows has a chance of about 1 in 10^11.
_ID_LENGTH = 24
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def digest(*parts: object) -> str:
    """A stable hash of JSON-like values."""
    return hashlib.sha256(_CANONICAL.encode(parts).encode()).hexdigest()[:_ID_LENGTH]


def problem_id(question: str, gold: str, spec: str | None = None) -> str:
    """Hash a question, ignoring Unicode composition and spacing, with its gold as imported."""
    normalised = " ".join(unicodedata.normalize("NFC", question).split())
    return digest("problem", normalised, gold.strip(), *filter(None, [spec]))
