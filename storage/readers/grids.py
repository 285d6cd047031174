"""Rows from a grid of cells, as in a CSV file or a sheet: find the header, skip the padding."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from corrigo.storage.readers.names import names_a_question
from corrigo.storage.readers.rows import EXCERPT_CHARACTERS, BadRow, Row

Cells = tuple[int, Sequence[Any]]
"""A line's number and its cells."""
HEAD_ROWS = 50


def read_grid(grid: Iterable[Cells | BadRow]) -> Iterator[Row | BadRow]:
    lines = (line for line in grid if isinstance(line, BadRow) or _has_content(line[1]))
    head = list(itertools.islice(lines, HEAD_ROWS))
    readable = [line for line in head if not isinstance(line, BadRow)]
    if not readable:
        yield from (line for line in itertools.chain(head, lines) if isinstance(line, BadRow))
        return
    start, header = readable[header_index([cells for _, cells in readable])]
    names, titles = _names(header), filled(header)
    if _is_a_problem(header):
        start, titles = start - 1, []
        names = ["question", "answer"] if len(filled(header)) == 2 else _names([None] * len(header))
    for line in itertools.chain(head, lines):
        if line[0] <= start:
            continue
        if isinstance(line, BadRow):
            yield line
            continue
        number, cells = line
        if filled(cells[len(names) :]):
            reason = f"the row has {len(cells)} cells, but the header has {len(names)}"
            yield BadRow(number, reason, " | ".join(map(str, cells))[:EXCERPT_CHARACTERS])
        elif cells[0] != header[0] or filled(cells) != titles:
            pairs = zip(names, cells, strict=False)
            yield Row(number, {name: None if _blank(cell) else cell for name, cell in pairs})


def header_index(rows: Sequence[Sequence[Any]]) -> int:
    """Which row is the header. Titles and notes may stand above it."""
    widths = [len(filled(cells)) for cells in rows]
    usual = max(Counter(widths).items(), key=lambda item: (item[1], item[0]))[0]
    named = [index for index, cells in enumerate(rows) if any(map(names_a_question, cells))]
    if named:
        return next((index for index in named if widths[index] >= usual), named[0])
    return next(index for index, width in enumerate(widths) if width >= usual)


def filled(cells: Sequence[Any]) -> list[Any]:
    return [cell for cell in cells if not _blank(cell)]


def _is_a_problem(cells: Sequence[Any]) -> bool:
    """Whether a table has no header: its first row is a sentence with an answer beside it."""
    texts = [str(cell).strip() for cell in cells]
    asking = [
        text for text in texts if text.endswith(("?", "？", ".", "。", "$")) and len(text) > 9
    ]
    if len(asking) != 1 or any(map(names_a_question, cells)) or len(filled(cells)) < 2:
        return False
    return asking[0] == texts[0] if len(filled(cells)) == 2 else any(map(str.isdigit, texts))


def _has_content(cells: Sequence[Any]) -> bool:
    """Whether a row is more than blanks, or the code fence of a table copied from a chat."""
    content = filled(cells)
    return len(content) > 1 or (bool(content) and not re.fullmatch("```[a-z]*", str(content[0])))


def _blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and (not cell or cell.isspace()))


def _names(header: Sequence[Any]) -> list[str]:
    names, times = [], Counter[str]()
    for position, cell in enumerate(header, 1):
        name = f"column_{position}" if _blank(cell) else str(cell).strip()
        times[name] += 1
        # A repeated name stays recognisable, so that two `answer` columns are seen to compete.
        names.append(name + "_" * (times[name] - 1))
    return names
