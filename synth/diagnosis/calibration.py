"""How often each kind of evidence names the first wrong step, and so what may be trusted.

A locator's own score is not comparable with another's. So it says what kind of evidence it has,
and its confidence is that kind's record on solutions that people have labelled.
"""

TRUSTED = 0.8
"""A finding that is right less often than this is a guess."""
UNMEASURED = 0.5
"""The most confidence that evidence with no record can have."""
_FEWEST = 10

# For each kind, the findings that were right and all that were made, on the tuning halves of the
# labelled sets. `python -m benchmarks.diagnosis_fit` prints this table.
RECORD = {
    "clear departure from a right sample, set out": (14, 14),
    "clear departure from a right sample, terse": (12, 16),
    "clear departure from the reference, set out": (28, 29),
    "clear departure from the reference, terse": (32, 40),
    "faint departure from a right sample, set out": (8, 21),
    "faint departure from a right sample, terse": (16, 45),
    "faint departure from the reference, set out": (25, 55),
    "faint departure from the reference, terse": (50, 122),
    "faint departure, with no worked solution": (55, 189),
    "later slip in a word problem": (23, 69),
    "likely departure from a right sample, set out": (46, 67),
    "likely departure from a right sample, terse": (23, 41),
    "likely departure from the reference, set out": (119, 183),
    "likely departure from the reference, terse": (63, 113),
    "likely departure, with no worked solution": (66, 221),
    "slip in a bare calculation": (101, 102),
    "slip in a word problem's first calculation": (10, 10),
    "slip in other mathematics": (14, 78),
    "slip whose mending gives the gold": (63, 67),
}


# With SmolLM3-3B, by `python -m benchmarks.diagnosis_models likelihood --tuning --count 15`.
_OF_MODELS = {"fall in likelihood": (8, 30)}


def confidence_of(kind: str) -> float:
    return share_right(*(RECORD.get(kind) or _OF_MODELS.get(kind, (0, 0)))) or UNMEASURED


def share_right(right: int, made: int) -> float | None:
    """None for too short a record. One with no miss is taken to have one."""
    return max(min(right, made - 1), 0.5) / made if made >= _FEWEST else None
