"""What every reader gives, and the limits that all of them keep."""

from typing import Any, NamedTuple, Self

# Sixty-four rollouts of 32,000 tokens in one row come to about 8 million characters.
MAX_ROW_CHARACTERS = 64_000_000
MAX_DEPTH = 64
TOO_LONG = f"the row is longer than {MAX_ROW_CHARACTERS:,} characters"
TOO_DEEP = f"the row is nested more than {MAX_DEPTH} levels deep"
EXCERPT_CHARACTERS = 200

Fields = dict[str, Any]


class Row(NamedTuple):
    line: int
    """From 1: the line of a JSONL or CSV file, the row of any other."""
    fields: Fields


class BadRow(NamedTuple):
    """A row that could not be read. Reading goes on after it."""

    line: int
    reason: str
    excerpt: str


class Written(float):
    """A number that remembers its spelling, so that `1e3` and long decimals are not retyped."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        members = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for group in members for item in group if isinstance(item, dict | list)]
        if not level:
            return False
    return True
