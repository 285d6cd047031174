"""What every store says of its files."""

from dataclasses import dataclass
from typing import Protocol

FOLDERS = ("data", "embeddings", "issued", "journal", "runs", "tags", "usage", "versions", "work")


@dataclass(frozen=True, slots=True)
class File:
    path: str
    size: int
    modified: float


class Appender(Protocol):
    """Adds lines to a file that has no other writer.

    On a disk a line outlives a kill at once. An object store is sent the whole file again every few
    seconds, so a writer must keep it small.
    """

    def append(self, line: bytes) -> None: ...

    def close(self) -> None: ...
