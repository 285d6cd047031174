"""A JSON document, a row at a time: an array of rows, or an object that holds them."""

import itertools
import re
from collections.abc import Iterator
from typing import IO, Any

from corrigo.storage.errors import UserError, did_you_mean
from corrigo.storage.readers.json_lines import DECODER, BrokenJson, as_row, parse
from corrigo.storage.readers.names import names_a_question
from corrigo.storage.readers.rows import (
    EXCERPT_CHARACTERS,
    MAX_ROW_CHARACTERS,
    TOO_LONG,
    BadRow,
    Row,
)

_CHUNK = 1 << 20
_SPACE = re.compile(r"(?:[\s,\ufeff\x1a]++|//[^\n]*+|```[a-z]*+)*+")
# A string stops at its line's end, so that one missing quote spoils one row and no more.
_TOKEN = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[\[\]{},]')
_LIST_OF_OBJECTS = re.compile(r"\[\s*\{")
_NOT_ROWS = re.compile(
    "choices|options|tools|history|steps|responses|completions|fields|features|columns|authors"
    "|subagent_trajectories|step_results|nodes|calls|errors",
    re.I,
)
# So many objects under as many keys are rows by id, not the fields of one row.
_SURELY_KEYED = 200

Value = tuple[Any, str]
"""A value, or why it is broken, with its text."""


def read_json_document(text: IO[str], name: str, split: str | None) -> Iterator[Row | BadRow]:
    for number, (value, written) in enumerate(_values(_Cursor(text, name), split), 1):
        if isinstance(value, BrokenJson):
            yield BadRow(number, str(value), written[:EXCERPT_CHARACTERS])
        else:
            yield as_row(number, value, written)


class _Cursor:
    """A place in a document, of which only a window is in memory."""

    def __init__(self, text: IO[str], name: str) -> None:
        self._text, self._name = text, name
        self._window, self._at, self._lines_before = "", 0, 0

    def peek(self) -> str:
        """The next character after spaces and commas, or nothing at the end."""
        while True:
            space = _SPACE.match(self._window, self._at)
            assert space is not None
            self._at = space.end()
            if len(self._window) - self._at > 4096 or not self._widen():
                return self._window[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def sees(self, pattern: re.Pattern[str]) -> bool:
        return bool(self.peek() and pattern.match(self._window, self._at))

    def value(self) -> Value:
        if self.peek() in "]}":
            raise self.fault("the JSON stops short here, or its brackets do not match")
        try:
            value, end = DECODER.raw_decode(self._window, self._at)
            text = self._window[self._at : end]
        except (ValueError, RecursionError):
            text = self._up_to_its_closing_bracket()
            try:
                value = parse(text)
            except BrokenJson as error:
                value = error
        self._at += len(text)
        return value, text

    def fault(self, what: str, advice: str = "Mend it, or save the file again.") -> UserError:
        line = self._lines_before + self._window.count("\n", 0, self._at) + 1
        return UserError(f"{self._name}, line {line}: {what}. {advice}")

    def _up_to_its_closing_bracket(self) -> str:
        while True:
            depth = 0
            for token in _TOKEN.finditer(self._window, self._at):
                depth += (token[0] in "[{") - (token[0] in "]}")
                if depth > 10_000:
                    raise self.fault("the row that starts here is nested thousands of levels deep")
                if depth < 0:
                    return self._window[self._at : token.start()]
                if depth == 0 and (token.end() < len(self._window) or token[0] in "]}"):
                    return self._window[self._at : token.end()]
            if len(self._window) - self._at > MAX_ROW_CHARACTERS:
                raise self.fault(f"{TOO_LONG}, or is never closed")
            if not self._widen():
                raise self.fault("the JSON that starts here is broken or never closed")

    def _widen(self) -> bool:
        more = self._text.read(max(_CHUNK, len(self._window) - self._at))
        if more:
            self._lines_before += self._window.count("\n", 0, self._at)
            self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)


def _values(cursor: _Cursor, split: str | None) -> Iterator[Value]:
    if cursor.take("{"):
        yield from _inside_object(cursor, split)
    while cursor.peek():
        yield from _elements(cursor) if cursor.take("[") else [cursor.value()]


def _elements(cursor: _Cursor) -> Iterator[Value]:
    while not cursor.take("]"):
        yield cursor.value()


def _inside_object(cursor: _Cursor, split: str | None) -> Iterator[Value]:
    """The rows under one of an object's keys, or by id, or by column; or the object as one row."""
    members: dict[str, Value] = {}
    lists: list[str] = []
    keyed, is_a_row, held = False, False, 0
    while not cursor.take("}"):
        key, _ = cursor.value()
        if not isinstance(key, str) or not cursor.take(":"):
            raise cursor.fault("broken JSON: a quoted name and a colon should come here")
        is_a_row = is_a_row or names_a_question(key)
        if not is_a_row and not _NOT_ROWS.fullmatch(key) and cursor.sees(_LIST_OF_OBJECTS):
            if lists and split is None:
                raise cursor.fault(
                    f"both `{lists[0]}` and `{key}` hold rows", f"Choose with `split: {lists[0]}`."
                )
            lists.append(key)
            cursor.take("[")
            yield from (element for element in _elements(cursor) if split in (None, key))
        elif keyed:
            yield cursor.value()
        else:
            members[key] = cursor.value()
            held += len(members[key][1])
            if len(members) == _SURELY_KEYED and _all_objects(members):
                keyed = True
                yield from members.values()
            elif held > MAX_ROW_CHARACTERS:
                raise cursor.fault(TOO_LONG, "Save the file as JSON Lines, one row a line.")
    if lists and split is not None and split not in lists:
        raise cursor.fault(f"there is no split `{split}`", did_you_mean(split, lists))
    if not lists and not keyed:
        yield from _held_rows(members, is_a_row)


def _held_rows(members: dict[str, Value], names_question: bool) -> Iterator[Value]:
    values = {key: value for key, (value, _) in members.items()}
    text = ", ".join(written for _, written in members.values())
    if not names_question and _all_objects(members):
        yield from members.values()
    elif broken := [value for value in values.values() if isinstance(value, BrokenJson)]:
        yield broken[0], text
    elif columns := _as_columns(values):
        for cells in itertools.zip_longest(*columns):
            yield dict(zip(values, cells, strict=True)), ""
    elif values:
        yield values, text


def _all_objects(members: dict[str, Value]) -> bool:
    return all(text.startswith("{") for _, text in members.values())


def _as_columns(values: dict[str, Any]) -> list[list[Any]] | None:
    """The cells, if this is a data frame saved by column, as pandas does by default."""
    columns = list(values.values())
    if columns and all(isinstance(c, dict) and c.keys() == columns[0].keys() for c in columns):
        return [[column[key] for key in columns[0]] for column in columns]
    if all(isinstance(column, list) for column in columns) and any(
        names_a_question(key) and column and isinstance(column[0], str)
        for key, column in values.items()
    ):
        return columns if len({len(column) for column in columns}) == 1 else None
    return None
