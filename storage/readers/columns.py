"""Find columns by name, nested ones included, and take values from rows."""

import ast
import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from corrigo.storage.readers.json_lines import BrokenJson, parse
from corrigo.storage.readers.names import plain_name
from corrigo.storage.readers.rows import Fields, too_deep

Column = tuple[str, ...]
"""The keys that lead to a value, as the file spells them."""
SAMPLE_ROWS = 200


class Sample:
    """A file's first rows, from which its layout is told."""

    def __init__(self, rows: Sequence[Fields]) -> None:
        self.rows = rows
        self.names = list(dict.fromkeys(name for row in rows for name in row))
        self.is_evaluation_log = {"doc", "resps"} <= {*self.names}
        """lm-evaluation-harness keeps the data set's own row under `doc`."""

    def named(self, *names: str) -> list[Column]:
        """The columns that go by these names, whatever their case and spacing."""
        places = ((), ("doc",)) if self.is_evaluation_log else ((),)
        found = (c for above in places for name in names for c in self._resolve(above, name))
        return list(dict.fromkeys(found))

    def values(self, column: Column) -> list[Any]:
        return [value for row in self.rows if not is_empty(value := value_at(row, column))]

    def _resolve(self, above: Column, name: str) -> Iterable[Column]:
        parents = [structured(value) for value in self.values(above)] if above else self.rows
        keys = dict.fromkeys(key for p in parents if isinstance(p, dict) for key in p)
        yield from ((*above, key) for key in keys if _same_name(key, name))
        first, dot, rest = name.partition(".")
        steps = [key for key in keys if dot and _same_name(key, first)]
        if first.removeprefix("-").isdecimal() and any(isinstance(p, list) for p in parents):
            steps = [first]
        for step in steps:
            yield from self._resolve((*above, step), rest) if dot else [(*above, step)]


def value_at(row: Fields, column: Column) -> Any:
    if len(column) == 1:
        return row.get(column[0])
    value: Any = row
    for key in column:
        value = structured(value)
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and key.removeprefix("-").isdecimal():
            value = value[int(key)] if -len(value) <= int(key) < len(value) else None
        else:
            return None
    return value


def first_value(row: Fields, columns: Iterable[Column]) -> Any:
    for column in columns:
        if not is_empty(value := value_at(row, column)):
            return value
    return None


def is_empty(value: Any) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or value == [] or (isinstance(value, float) and math.isnan(value))


def structured(value: Any) -> Any:
    """The list or object that a CSV cell spells out, in JSON or Python; else the value itself."""
    if not isinstance(value, str) or value[:2] not in ('["', "['", "[{", "[[", '{"', "{'"):
        return value
    try:
        return value if too_deep(parsed := parse(value)) else parsed
    except BrokenJson:
        pass
    # NumPy prints lists without commas, and Python would read those as one joined string.
    if len(value) > 1_000_000 or "' '" in value or "'\n '" in value:
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return value
    return parsed if isinstance(parsed, list | dict) else value


def dotted(column: Column) -> str:
    return ".".join(column)


def _same_name(key: object, name: str) -> bool:
    return isinstance(key, str) and (key == name or plain_name(key) == (plain_name(name) or None))
