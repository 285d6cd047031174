"""Multiple-choice rows: the options join the question, and the gold becomes a letter."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from corrigo.pipelines.stages.importing.golds import Unusable, gold_text, same_gold
from corrigo.storage.readers.columns import Column, is_empty, structured, value_at
from corrigo.storage.readers.rows import Fields

_LABEL = re.compile(r"\(?([A-Za-z]) ?[).:]\s*")
_LETTER = re.compile(r"\(?([A-Za-z])[).]?")


def read_options(row: Fields, columns: Sequence[Column]) -> list[str]:
    """The options' texts, in order, without their letters."""
    values = [value_at(row, column) for column in columns]
    given: Any = structured(values[0]) if len(values) == 1 else values
    if isinstance(given, dict):
        given = given.get("text") or [given[key] for key in sorted(given)]
    if isinstance(given, str):
        given = re.split(
            r"(?:\s{0,3}[,;|\n]\s{0,3}|\s{1,8})(?=\(?[A-Za-z] ?[).:]\s)|\n", given.strip()
        )
    if not isinstance(given, list):
        return []
    while given and is_empty(given[-1]):
        given = given[:-1]
    if len(given) > len(ascii_uppercase):
        raise Unusable("the row has more options than there are letters")
    texts = [gold_text(o.get("text") if isinstance(o, dict) else o) for o in given]
    labels = [match for text in texts if (match := _LABEL.match(text))]
    if "".join(label[1].upper() for label in labels) == ascii_uppercase[: len(texts)]:
        return [label.string[label.end() :] for label in labels]
    return texts


def first_position(rows: Sequence[tuple[str, list[str]]]) -> int | None:
    """0 or 1 if these golds are the positions of their options, counted from that; else None."""
    if not rows or not all(gold.isascii() and gold.isdecimal() for gold, _ in rows):
        return None
    if all(gold in options for gold, options in rows):
        return None
    for first in (0, 1):
        if all(len(g) < 3 and 0 <= int(g) - first < len(options) for g, options in rows):
            return first
    return None


def letter_of(gold: str, options: Sequence[str], first: int | None) -> str:
    letters = ascii_uppercase[: len(options)]
    if first is not None and gold in (positions := [str(first + i) for i in range(len(options))]):
        return letters[positions.index(gold)]
    label = _LETTER.fullmatch(gold)
    if label and label[1].upper() in letters:
        return label[1].upper()
    for letter, option in zip(letters, options, strict=True):
        if same_gold(gold, option) or gold in (f"{letter}. {option}", f"{letter}) {option}"):
            return letter
    raise Unusable(f"the gold `{gold[:40]}` is not one of the {len(options)} options")


def with_options(question: str, options: Sequence[str]) -> str:
    lettered = list(zip(ascii_uppercase, options, strict=False))
    if all(
        re.search(rf"\b{letter}[).:]\s*{re.escape(text)}", question) for letter, text in lettered
    ):
        return question
    return "\n".join([question, "", *(f"{letter}. {text}" for letter, text in lettered)])
