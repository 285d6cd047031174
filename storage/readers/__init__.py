"""Read users' files as they are: any usual format, encoding and layout, a row at a time."""

from corrigo.storage.readers.reading import read_questions, read_rows
from corrigo.storage.readers.rows import BadRow, Row

__all__ = ["BadRow", "Row", "read_questions", "read_rows"]
