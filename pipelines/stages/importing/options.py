"""Multiple-choice rows: the options join the question, and the gold becomes a letter."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from corrigo.pipelines.stages.importing.golds import Unusable, gold_text, same_gold
from corrigo.storage.ids import digest
from corrigo.storage.readers.columns import Column, is_empty, structured, value_at
from corrigo.storage.readers.rows import Fields
from corrigo.synth.tasks.kind import TaskKind

_LABEL = re.compile(r"\(?([A-Za-z]) ?[).:]\s*")
_LETTER = re.compile(r"(?i:(?:option|choice)[ _]?)?\(?([A-Za-z])[).]?")
_POSITIONS = re.compile(r"[0-9]{1,2}(?:, [0-9]{1,2})*")
_BETWEEN = re.compile(r" ?(?:,? and |[,;、，&|/]) ?|(?<=\b[A-Z]) (?=[A-Z]\b)|(?<=\)) ?(?=\()")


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
    if None in given:
        raise Unusable(f"option {ascii_uppercase[given.index(None)]} is empty")
    texts = [gold_text(o.get("text") if isinstance(o, dict) else o) for o in given]
    labels = [match for text in texts if (match := _LABEL.match(text))]
    if "".join(label[1].upper() for label in labels) == ascii_uppercase[: len(texts)]:
        return [label.string[label.end() :] for label in labels]
    return texts


def shuffled_options(question: str, gold: str, row: Fields, wrong: Sequence[Column]) -> list[str]:
    """The right answer among the wrong ones, in an order that depends on their text alone."""
    values = [structured(value_at(row, column)) for column in wrong]
    listed = [v for value in values for v in (value if isinstance(value, list) else [value])]
    texts = {gold, *(gold_text(value) for value in listed if not is_empty(value))}
    if len(texts) > len(ascii_uppercase):
        raise Unusable("the row has more options than there are letters")
    return sorted(texts, key=lambda text: digest(question, text)) if len(texts) > 1 else []


def first_position(rows: Sequence[tuple[str, list[str]]]) -> int | None:
    """0 or 1 if these golds are the positions of their options, counted from that; else None."""
    if not rows or not all(_POSITIONS.fullmatch(gold) for gold, _ in rows):
        return None
    if all(gold in options or {*gold.split(", ")} <= {*options} for gold, options in rows):
        return None
    places = [(int(part), len(options)) for gold, options in rows for part in gold.split(", ")]
    return next((first for first in (0, 1) if all(0 <= p - first < n for p, n in places)), None)


def letters_of(gold: str, options: Sequence[str], first: int | None, kind: TaskKind) -> str:
    """The gold's letter, or several as `A, D`. They keep their order, which may be asked for."""
    if letter := _letter_of(gold, options, first):
        return letter
    parts = list(gold) if re.fullmatch("[A-Z]+", gold) else _BETWEEN.split(gold.strip("[]"))
    letters = [_letter_of(part, options, first) for part in parts]
    if all(letters) and len(set(letters)) == len(letters):
        return ", ".join(letters)
    same = [at for at, text in enumerate(options) if kind.equal(gold, text)]
    if len(same) == 1 and not _LETTER.fullmatch(gold) and not _LABEL.match(gold):
        return ascii_uppercase[same[0]]
    raise Unusable(f"the gold `{gold[:40]}` is not one of the {len(options)} options")


def _letter_of(gold: str, options: Sequence[str], first: int | None) -> str:
    letters = ascii_uppercase[: len(options)]
    if first is not None and gold in (positions := [str(first + i) for i in range(len(options))]):
        return letters[positions.index(gold)]
    label = _LETTER.fullmatch(gold)
    if label and label[1].upper() in letters:
        return label[1].upper()
    label = _LABEL.match(gold)
    for letter, option in zip(letters, options, strict=True):
        labelled = label and label[1].upper() == letter and same_gold(gold[label.end() :], option)
        if labelled or same_gold(gold, option):
            return letter
    return ""


def with_options(question: str, options: Sequence[str]) -> str:
    lettered = list(zip(ascii_uppercase, options, strict=False))
    if all(
        re.search(rf"\b{letter}[).:]\s*{re.escape(text)}", question) for letter, text in lettered
    ):
        return question
    return "\n".join([question, "", *(f"{letter}. {text}" for letter, text in lettered)])
