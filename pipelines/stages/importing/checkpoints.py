"""Which checkpoint wrote an attempt, by a column or by the name of its file."""

import re
from pathlib import PurePath
from typing import Any

from corrigo.storage.readers.mending import storable

_NAMED = re.compile(r"(?<![a-z])(step|checkpoint|ckpt|epoch|iter)(?:ation)?[-_=]?0*(\d+)", re.I)
# Trainers put the number in the file's name or a folder or two above it. Higher up is no evidence.
_PATH_PARTS = 3


def revision_in(path: str) -> str | None:
    """`global_step_0100`, `checkpoint-100` and `step100` are all `step100`."""
    found = _NAMED.findall("/".join(PurePath(path).parts[-_PATH_PARTS:]))
    return _revision(*found[-1]) if found else None


def revision_of(value: Any, column: str) -> str | None:
    """A number in a column is spelt as it would be from a path. Any other word stays as it is."""
    text = storable(str(value)).strip() if isinstance(value, str | int | float) else ""
    if number := re.fullmatch(r"0*(\d+)(?:\.0+)?", text):
        return _revision(column, number[1])
    return text or None


def _revision(unit: str, number: str) -> str:
    return next((u for u in ("epoch", "iter") if u in unit.lower()), "step") + number
