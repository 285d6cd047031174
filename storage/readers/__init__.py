"""Read users' files as rows."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def read_rows(location: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row with its line, from 1."""
    text = Path(location).read_text("utf-8-sig")
    if text.lstrip().startswith("["):
        yield from enumerate(json.loads(text), 1)
    else:
        yield from ((n, json.loads(s)) for n, s in enumerate(text.split("\n"), 1) if s.strip())


def read_questions(location: str) -> Iterator[tuple[int, str]]:
    """Each row's question with its line. The file needs no gold answers."""
    for line, row in read_rows(location):
        names = ("Body", "Question", "question", "problem", "input", "prompt", "text")
        yield line, " ".join(row[name] for name in names if name in row)
