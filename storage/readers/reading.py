"""Read all that a location holds, as rows or as questions."""

import itertools
import re
from collections.abc import Iterator

from corrigo.storage.errors import UserError
from corrigo.storage.readers.columns import SAMPLE_ROWS, Sample, first_value
from corrigo.storage.readers.locations import Part, find_parts
from corrigo.storage.readers.questions import (
    QuestionColumns,
    find_question,
    join_parts,
    question_text,
)
from corrigo.storage.readers.rows import BadRow, Row
from corrigo.storage.readers.splits import Wanted


def read_rows(location: str, split: str | None = None) -> Iterator[Row | BadRow]:
    """The rows of a file, glob, folder or dataset, with values as the file gives them."""
    for part in find_parts(location, Wanted(split)):
        yield from part.rows()


def read_questions(location: str, split: str | None = None) -> Iterator[tuple[int, str]]:
    """Each question of an evaluation set, with its line. Of several splits, `test` is read."""
    for part in find_parts(location, Wanted(split, usual="test")):
        yield from _questions_in(part)


def sampled(rows: Iterator[Row | BadRow]) -> tuple[Sample, Iterator[Row | BadRow]]:
    """A sample of the first rows, and all the rows still."""
    head = list(itertools.islice(rows, SAMPLE_ROWS))
    return Sample([row.fields for row in head if isinstance(row, Row)]), itertools.chain(head, rows)


def _questions_in(part: Part) -> Iterator[tuple[int, str]]:
    sample, rows = sampled(part.rows())
    columns = find_question(sample)
    labelled = columns is None
    if columns is None and (texts := sample.named("text")):
        columns = QuestionColumns((tuple(texts),))
    if columns is None:
        raise UserError(
            f"{part.name} has no questions that can be found. Its columns are: "
            f"{', '.join(sample.names) or 'none'}. Call the right one `question`."
        )
    for row in rows:
        # To pass over a test question would let it into the training data unnoticed.
        if isinstance(row, BadRow):
            raise UserError(f"{part.name}, line {row.line}: {row.reason}. Mend or remove the row.")
        text = join_parts([question_text(first_value(row.fields, p)) for p in columns.parts])
        if labelled:
            text = re.sub(r"^(?:Question|Problem|Q):\s*", "", text)
            text = re.split(r"\n(?:Answer|Solution|A):", text, maxsplit=1)[0].strip()
        if text:
            yield row.line, text
