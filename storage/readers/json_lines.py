"""JSON Lines: one object a line."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from corrigo.storage.readers.rows import (
    EXCERPT_CHARACTERS,
    MAX_DEPTH,
    MAX_ROW_CHARACTERS,
    TOO_DEEP,
    TOO_LONG,
    BadRow,
    Row,
    Written,
    too_deep,
)

DECODER = json.JSONDecoder(parse_float=Written, parse_constant=lambda _: None, strict=False)
# Files joined by `cat` have a byte-order mark in the middle.
_PADDING = "\ufeff\x1a\x1e\x00, \t\r\n\xa0"
_STRING_OR_LAST_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[\]}])')
_ESCAPE = re.compile(r'(\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))|\\')


class BrokenJson(Exception):
    """Why some text is not a JSON value."""


def read_json_lines(lines: Iterable[str]) -> Iterator[Row | BadRow]:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_ROW_CHARACTERS:
            yield BadRow(number, TOO_LONG, line[:EXCERPT_CHARACTERS])
        elif (text := line.strip(_PADDING)) and not text.startswith(("//", "#", "```")):
            try:
                yield as_row(number, parse(text), text)
            except BrokenJson as error:
                yield BadRow(number, str(error), text[:EXCERPT_CHARACTERS])


def parse(text: str) -> Any:
    """A JSON value. A last comma, or a backslash that starts no escape (`\\sqrt`), is forgiven."""
    try:
        try:
            return DECODER.decode(text)
        except json.JSONDecodeError:
            text = _ESCAPE.sub(lambda match: match[1] or "\\\\", text)
            return DECODER.decode(_STRING_OR_LAST_COMMA.sub(lambda match: match[1] or "", text))
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at")
        raise BrokenJson(f"broken JSON: {problem} at character {error.pos + 1}") from None
    except RecursionError:
        raise BrokenJson(TOO_DEEP) from None
    except ValueError:
        raise BrokenJson("a number in the row has thousands of digits") from None


def as_row(number: int, value: Any, text: str) -> Row | BadRow:
    """The row that a value stands for: an object, a bare chat, or a bare text."""
    if isinstance(value, list) and value and isinstance(value[0], dict) and "role" in value[0]:
        value = {"messages": value}
    elif isinstance(value, str):
        value = {"text": value}
    if not isinstance(value, dict):
        return BadRow(number, "the row is not a JSON object", text[:EXCERPT_CHARACTERS])
    if text.count("{") + text.count("[") > MAX_DEPTH and too_deep(value):
        return BadRow(number, TOO_DEEP, text[:EXCERPT_CHARACTERS])
    return Row(number, value)
