"""CSV and its kin. Every cell stays text."""

import csv
import io
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator

from corrigo.storage.readers.grids import HEAD_ROWS, Cells, filled, header_index, read_grid
from corrigo.storage.readers.names import names_a_question
from corrigo.storage.readers.rows import (
    EXCERPT_CHARACTERS,
    MAX_ROW_CHARACTERS,
    TOO_LONG,
    BadRow,
    Row,
)

_DELIMITERS = ",\t;|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]')


def read_delimited(lines: Iterable[str], head: str) -> Iterator[Row | BadRow]:
    """`head` is the start of the same text, from which the delimiter is told."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    hint = _EXCEL_HINT.match(head)
    delimiter = hint[1] if hint else max(_DELIMITERS, key=lambda mark: _fit(head, mark))
    return read_grid(itertools.islice(_records(lines, delimiter), bool(hint), None))


def _fit(head: str, delimiter: str) -> tuple[bool, bool, float, int]:
    """How much like a table the text is under this delimiter."""
    records = _records(io.StringIO(head, newline=""), delimiter)
    readable = (line[1] for line in records if not isinstance(line, BadRow) and filled(line[1]))
    rows = list(itertools.islice(readable, HEAD_ROWS))
    if not rows:
        return False, False, 0, 0
    header, *body = rows[header_index(rows) :]
    even = sum(len(cells) == len(header) for cells in body) / max(len(body), 1)
    return any(map(names_a_question, header)), len(header) > 1, even, len(header)


def _records(lines: Iterable[str], delimiter: str) -> Iterator[Cells | BadRow]:
    numbered = enumerate(lines, 1)
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(numbered, None):
            taken.append(line)
            if len(line[1]) > MAX_ROW_CHARACTERS:
                raise csv.Error(TOO_LONG)
            yield line[1].lstrip("\ufeff").replace("\r\n", "\n").rstrip("\x1a")

    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=delimiter, strict=True, skipinitialspace=delimiter != " "
            ):
                yield taken[0][0], cells
                taken.clear()
            return
        except csv.Error:
            # A stray quote must not swallow the rows after it, so those are read again.
            (number, line), *swallowed = taken
            again.extendleft(reversed(swallowed))
            taken.clear()
            yield _without_strict_quotes(number, line, delimiter)


def _without_strict_quotes(number: int, line: str, delimiter: str) -> Cells | BadRow:
    """Hand-typed files have cells such as `"Go," he said`, whose quotes are part of the text."""
    if len(line) > MAX_ROW_CHARACTERS:
        return BadRow(number, TOO_LONG, line[:EXCERPT_CHARACTERS])
    cells = line.rstrip("\r\n").split(delimiter)
    if any(cell.count('"') % 2 for cell in cells):
        return BadRow(number, "a quotation mark is not closed", line[:EXCERPT_CHARACTERS])
    quoted = (re.fullmatch(r'\s*"([^"]*)"\s*', cell) for cell in cells)
    return number, [match[1] if match else cell for match, cell in zip(quoted, cells, strict=True)]
