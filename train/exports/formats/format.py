"""What a format is: a view, and a function from its rows to a trainer's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from corrigo.storage.history.manifest import Manifest
from corrigo.train.examples import LeftOut
from corrigo.train.exports.target import Target

Row = dict[str, Any]
MESSAGES = pa.list_(pa.struct([("role", pa.string()), ("content", pa.string())]))
JSON_TEXT = {b"holds": b"json"}
"""Marks a column of objects that have no fixed shape. Outside JSON Lines they become JSON text."""
TOOLS = pa.field("tools", pa.string(), metadata=JSON_TEXT)
ORIGIN = [("id", pa.string()), ("problem_id", pa.string()), ("method", pa.string())]
"""Columns that lead back to the corpus. Trainers pass over them."""


@dataclass(frozen=True, slots=True)
class Kept:
    row: Row
    change: str | None = None
    """How the row had to be changed to fit the format, worded to follow a count."""
    length: int = 0
    """Its tokens, once they have been counted."""


@dataclass(frozen=True, slots=True)
class Written:
    """A data file of an export."""

    name: str
    split: str
    rows: int
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Format:
    view: str
    schema: pa.Schema | None
    """None for the view's own."""
    convert: Callable[[Row, Target], Kept | LeftOut]
    length: Callable[[Row, Target], int] | None
    """The tokens in a converted row, as its trainer will count them."""
    templated: bool = False
    """Whether the chat template is applied here, and not by the trainer."""
    advice: str | None = None
    """A setting that the trainer needs and the data cannot carry. It may name `{thinking}`."""
    suffix: str = ".parquet"
    """With none, a split is a folder, and holds a folder of `files` for each row's `name`."""
    more_columns: str | None = None
    """SQL for what its rows need beside the view's columns."""
    companions: Callable[[Manifest, Sequence[Written]], Mapping[str, str | bytes]] = lambda *_: {}
    """Other files that the trainer needs, by name."""


def origin(row: Row) -> Row:
    return {name: row[name] for name, _ in ORIGIN}
