"""A corpus in a folder. Files appear by rename or hard link, after a sync."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from corrigo.storage.stores.files import FOLDERS, Appender, File

_PARTIAL = ".partial"


@dataclass(frozen=True)
class DiskStore:
    root: Path

    def __str__(self) -> str:
        return str(self.root)

    @property
    def local(self) -> Path:
        return self.root

    def filesystem(self) -> None:
        return None

    def url(self, path: str) -> str:
        return str(self.root / path)

    def holds(self, local: Path) -> bool:
        return any(local.resolve().is_relative_to((self.root / own).resolve()) for own in FOLDERS)

    def exists(self, path: str) -> bool:
        return (self.root / path).exists()

    def read(self, path: str, start: int = 0, length: int = -1) -> bytes:
        with open(self.root / path, "rb") as file:
            file.seek(start)
            return file.read(length)

    def list(self, folder: str) -> list[File]:
        files = []
        for parent, _, names in os.walk(self.root / folder):
            for name in names:
                path = Path(parent, name)
                with contextlib.suppress(FileNotFoundError):
                    stat = path.stat()
                    relative = path.relative_to(self.root).as_posix()
                    files.append(File(relative, stat.st_size, stat.st_mtime))
        return sorted(files, key=lambda file: file.path)

    def write(self, path: str, data: bytes) -> None:
        with self._written(path, data) as partial:
            os.replace(partial, self.root / path)

    def create(self, path: str, data: bytes) -> bool:
        with self._written(path, data) as partial:
            try:
                os.link(partial, self.root / path)
            except FileExistsError:
                return False
        return True

    def copy(self, source: str, path: str) -> None:
        with self._beside(path) as partial:
            os.link(self.root / source, partial)
            os.replace(partial, self.root / path)

    def delete(self, path: str) -> None:
        target = self.root / path
        if target.is_dir():
            shutil.rmtree(target, ignore_errors=True)
        else:
            target.unlink(missing_ok=True)

    def remove_if_empty(self, folder: str) -> None:
        with contextlib.suppress(OSError):
            (self.root / folder).rmdir()

    def appender(self, path: str) -> Appender:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        return _FileAppender(self.root / path)

    @contextlib.contextmanager
    def _written(self, path: str, data: bytes) -> Iterator[Path]:
        with self._beside(path) as partial:
            with open(partial, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            yield partial

    @contextlib.contextmanager
    def _beside(self, path: str) -> Iterator[Path]:
        """A passing name in `path`'s folder. Afterwards the folder's entries are made durable."""
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f"{target.name}.{uuid.uuid4().hex[:8]}{_PARTIAL}")
        try:
            yield partial
        finally:
            partial.unlink(missing_ok=True)
        descriptor = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class _FileAppender:
    def __init__(self, path: Path) -> None:
        self._file = open(path, "ab")  # noqa: SIM115 (open until `close`)

    def append(self, line: bytes) -> None:
        # Once the kernel has the line, killing the process cannot lose it.
        self._file.write(line)
        self._file.flush()

    def close(self) -> None:
        os.fsync(self._file.fileno())
        self._file.close()
