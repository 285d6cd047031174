"""Excel workbooks."""

import itertools
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import Any

from corrigo.storage.readers.decoding import open_bytes
from corrigo.storage.readers.grids import HEAD_ROWS, Cells, filled, read_grid
from corrigo.storage.readers.names import names_a_question
from corrigo.storage.readers.rows import BadRow, Row
from corrigo.storage.readers.splits import Wanted


def read_workbook(path: Path, wanted: Wanted) -> Iterator[Row | BadRow]:
    """The rows of the sheet that holds questions. If several do, they are like splits."""
    import openpyxl

    with open_bytes(path) as file:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            heads = {
                sheet.title: [cell for _, cells in _head(sheet) for cell in filled(cells)]
                for sheet in book.worksheets
                if sheet.sheet_state == "visible"
            }
            titles = [title for title, cells in heads.items() if cells]
            if wanted.split is None:
                titles = [t for t in titles if any(map(names_a_question, heads[t]))] or titles
            if titles:
                yield from read_grid(_grid(book[wanted.among(titles, str(path), "sheet")]))


def _head(sheet: Any) -> Iterator[Cells]:
    return itertools.islice(_grid(sheet), HEAD_ROWS)


def _grid(sheet: Any) -> Iterator[Cells]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would hide rows.
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [_as_shown(cell) for cell in cells]


def _as_shown(cell: Any) -> Any:
    """A cell's value, as text where its format is part of what was typed: `007`, `25%`, `1/2`."""
    value = cell.value
    if cell.data_type == "e":
        return None
    if isinstance(value, str):
        return value.replace("_x000D_", "").replace("\r\n", "\n")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    shape = cell.number_format or ""
    if shape.endswith("%"):
        return f"{value * 100:.13g}%"
    if re.fullmatch("00+", shape) and value == int(value):
        return f"{int(value):0{len(shape)}d}"
    if "?/" in shape:
        fraction = Fraction(value).limit_denominator(10_000)
        return str(fraction) if abs(fraction - value) < 1e-12 else value
    # Excel keeps 15 digits. A longer integer is handed on as the float that it has become.
    return value if isinstance(value, int) and abs(value) < 10**15 else float(f"{value:.15g}")
