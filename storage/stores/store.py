"""Where a corpus lies, behind the few operations that both a disk and an object store have."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

from corrigo.storage.errors import UserError
from corrigo.storage.stores.disk import DiskStore
from corrigo.storage.stores.files import Appender, File


class Store(Protocol):
    """Paths are relative to the root, with forward slashes. No reader sees half a file.

    `open_store(str(store))` opens the same corpus in another process.
    """

    @property
    def local(self) -> Path | None:
        """The corpus's folder, or None where it is not on a disk of this machine."""

    def url(self, path: str) -> str:
        """The name by which DuckDB and Polars read the file."""

    def filesystem(self) -> Any:
        """The fsspec filesystem that DuckDB needs to read those names, or None."""

    def holds(self, local: Path) -> bool:
        """Whether a path on this machine lies among the corpus's own files."""

    def exists(self, path: str) -> bool: ...

    def read(self, path: str, start: int = 0, length: int = -1) -> bytes: ...

    def list(self, folder: str) -> list[File]:
        """Every file below a folder, sorted. Leftovers of interrupted writes end in `.partial`."""

    def write(self, path: str, data: bytes) -> None:
        """Write a file durably, replacing any that is there."""

    def create(self, path: str, data: bytes) -> bool:
        """Write a file durably unless it exists. Of writers of different data, one gets True."""

    def copy(self, source: str, path: str) -> None:
        """Give an immutable file a second name, replacing any file of that name."""

    def delete(self, path: str) -> None:
        """Delete a file, or a folder with all that is in it."""

    def remove_if_empty(self, folder: str) -> None: ...

    def appender(self, path: str) -> Appender: ...


def open_store(location: str | os.PathLike[str]) -> Store:
    scheme, is_url, rest = str(location).partition("://")
    if is_url and scheme == "s3":
        if not find_spec("s3fs"):
            raise UserError("A corpus on S3 needs s3fs. In Corrigo's folder: pip install '.[s3]'")
        from corrigo.storage.stores.s3 import S3Store

        return S3Store(rest)
    if is_url:
        raise UserError(f"--corpus {scheme}://...: a corpus is a folder or s3://bucket/prefix.")
    # What pathlib makes of a URL. Taken as it stands, it would be a new folder called `s3:`.
    if scheme.startswith("s3:/"):
        raise UserError("Give a corpus on S3 as the string s3://bucket/prefix, not as a Path.")
    root = Path(location).expanduser().absolute()
    if root.exists() and not root.is_dir():
        raise UserError(f"--corpus {location} is a file. Name a folder, new or existing.")
    return DiskStore(root)
