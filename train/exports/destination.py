"""Where an export goes. It is made beside its place, and moved there only when whole."""

import contextlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.outputs import check_output
from corrigo.storage.stores.store import Store
from corrigo.train.exports.files import SUFFIXES

SIDE_FILE = "corrigo-export.json"
_OTHER_FILES = (".json", ".ndjson", ".arrow", ".tsv", ".txt", ".xlsx", ".gz", ".zst", ".zip")


@dataclass(frozen=True)
class Destination:
    path: Path
    is_file: bool

    def name_for(self, companion: str) -> str:
        """Beside a single file, other files carry its name, and so replace nobody's own."""
        return f"{self.path.name}.{companion}" if self.is_file else companion

    @contextlib.contextmanager
    def staged(self) -> Iterator[Path]:
        """A folder to write into. If the block ends well, its files replace the earlier export."""
        parent = next(folder for folder in self.path.parents if folder.exists())
        holder = parent / f".corrigo-{uuid.uuid4().hex[:8]}.partial"
        new, old = holder / "new", holder / "old"
        try:
            new.mkdir(parents=True)
        except OSError as error:
            raise UserError(f"--out: cannot write in {parent}: {error.strerror}.") from None
        try:
            yield new
            for file in filter(Path.is_file, new.rglob("*")):
                with file.open("rb") as written:
                    os.fsync(written.fileno())
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self.is_file:
                self._move_files(new)
            else:
                self._move_folder(new, old)
        except OSError as error:
            raise CorrigoError(f"Cannot write {self.path}: {error.strerror or error}.") from error
        finally:
            shutil.rmtree(holder, ignore_errors=True)

    def _move_files(self, new: Path) -> None:
        # The side file goes first and comes last, so that it never describes other data.
        side = self.name_for(SIDE_FILE)
        self.path.with_name(side).unlink(missing_ok=True)
        for file in sorted(new.iterdir(), key=lambda file: file.name == side):
            file.replace(self.path.with_name(file.name))

    def _move_folder(self, new: Path, old: Path) -> None:
        _check_folder(self.path)  # Once more, since a long export leaves time to put things there.
        if self.path.exists():
            self.path.rename(old)
        try:
            new.rename(self.path)
        except BaseException:
            if old.exists():
                old.rename(self.path)
            raise


def destination(out: str | os.PathLike[str], store: Store) -> Destination:
    """Refuse a place where an export would destroy something."""
    if "://" in str(out):
        raise UserError(f"--out {out}: an export goes to a local file or folder.")
    path = Path(out).expanduser().resolve()
    check_output(store, path)
    suffix = path.suffix.lower()
    if suffix in SUFFIXES:
        if path.exists() and not path.is_file():
            raise UserError(f"--out {out} is named like a file, but is not one. Choose another.")
    elif suffix in _OTHER_FILES or path.is_file():
        raise UserError(f"--out {out}: name a folder, or a file ending in {', '.join(SUFFIXES)}.")
    else:
        _check_folder(path)
    return Destination(path, suffix in SUFFIXES)


def _check_folder(path: Path) -> None:
    if not path.exists():
        return
    advice = "An export replaces its folder, so name a new one."
    if not path.is_dir() or path == Path.cwd() or path.is_mount():
        raise UserError(f"--out {path} cannot be replaced. {advice}")
    try:
        record = json.loads((path / SIDE_FILE).read_bytes())
        own = {SIDE_FILE, *record["companions"], *(file["name"] for file in record["files"])}
        own.add("__pycache__")  # Left by a trainer that imported a companion.
    except (OSError, ValueError, KeyError, TypeError):
        own = set()
    if others := sorted({entry.name for entry in path.iterdir()} - own):
        raise UserError(f"--out {path} holds {others[0]}, which is not part of an export. {advice}")
