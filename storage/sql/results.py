"""Write a query's rows as CSV or JSON, a batch at a time."""

import csv
import json
import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    import pyarrow as pa

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")


def spreadsheet_safe(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run. A plain number is left alone."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def to_json(value: Any) -> str:
    return json.dumps(_plain(value), ensure_ascii=False, default=str)


def write_csv(batches: "Iterable[pa.RecordBatch]", file: TextIO) -> None:
    for number, batch in enumerate(batches):
        rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
        write_csv_rows([batch.schema.names] if number == 0 else [], file)
        write_csv_rows(rows, file)


def write_csv_rows(rows: Iterable[Sequence[Any]], file: TextIO) -> None:
    """Lists and structs become JSON."""
    # The writer quotes only the line breaks that are in its own terminator, which is CR LF.
    lines = SimpleNamespace(write=lambda line: file.write(line.removesuffix("\r\n") + "\n"))
    csv.writer(lines).writerows([_cell(value) for value in row] for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple | dict | bool):
        return to_json(value)
    return spreadsheet_safe(value) if isinstance(value, str) else value


def _plain(value: Any) -> Any:
    """JSON has no NaN, no decimals, and only strings for keys."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
