"""From what a user names (a file, glob, folder or dataset) to the parts that can be read."""

import glob
import hashlib
import itertools
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from corrigo.storage.errors import UserError
from corrigo.storage.readers.files import read_file
from corrigo.storage.readers.hub import parse_address, read_hub
from corrigo.storage.readers.rows import BadRow, Row
from corrigo.storage.readers.splits import Wanted
from corrigo.storage.readers.task_folders import is_task_folder, read_task_folders

_DATA_FILE = re.compile(
    r".*\.(jsonl?|ndjson|[ct]sv|parquet|arrow|feather|xls[xm])(\.(gz|zstd?|bz2|xz))?", re.I
)
_NOT_DATA = re.compile(r"(\.|~\$|__MACOSX).*|(dataset_infos?|dataset_dict|state)\.json")


@dataclass(frozen=True, slots=True)
class Part:
    """One file, or one split of a dataset: rows with one layout and one numbering."""

    name: str
    files: tuple[Path, ...]
    """Empty for a dataset on the Hub."""
    wanted: Wanted

    def rows(self) -> Iterator[Row | BadRow]:
        if not self.files:
            return read_hub(self.name, self.wanted)
        if len(self.files) == 1:
            return read_file(self.files[0], self.wanted)
        rows = itertools.chain.from_iterable(read_file(file, self.wanted) for file in self.files)
        return (row._replace(line=number) for number, row in enumerate(rows, 1))

    def sha256(self) -> str | None:
        """The hash of its bytes, if it is on disk."""
        total = hashlib.sha256()
        for path in self.files:
            try:
                with open(path, "rb") as file:
                    hashlib.file_digest(file, lambda: total)
            except OSError as error:
                raise UserError(f"{path} cannot be read: {error.strerror}.") from None
        return total.hexdigest() if self.files else None


class TaskFolders(Part):
    """Workspace tasks. Each of its `files` is a folder, and gives one row."""

    def rows(self) -> Iterator[Row | BadRow]:
        return read_task_folders(self.files)

    def sha256(self) -> str:
        total = hashlib.sha256()
        for row in self.rows():
            total.update(ascii(row).encode())
        return total.hexdigest()


def find_parts(location: str, wanted: Wanted) -> list[Part]:
    """What a location holds, in the order of its names. Nothing is downloaded."""
    if location.startswith("hf://"):
        parse_address(location)
        return [Part(location, (), wanted)]
    if "://" in location:
        raise UserError(f"{location}: download it first. Only paths and `hf://` can be read.")
    if os.path.isfile(location):
        return [Part(location, (Path(location),), wanted)]
    if os.path.isdir(location):
        paths = [Path(location)]
    elif os.path.exists(location):
        raise UserError(f"{location} is a pipe or a device. Save its rows to a file first.")
    else:
        paths = _matches(location)
    parts = [part for path in paths for part in _parts_in(path, wanted)]
    parts = list({part.name: part for part in parts}.values())
    if not parts:
        raise UserError(f"{location} holds no JSONL, JSON, CSV, TSV, Parquet or xlsx file.")
    parts = parts if wanted.split is None else _of_split(parts, wanted.split, location)
    # Files beside the tasks are their index or their makers' notes.
    tasks = tuple(part.files[0] for part in parts if isinstance(part, TaskFolders))
    return [TaskFolders(location, tasks, wanted)] if tasks else parts


def in_split(part: Part, split: str, location: str) -> bool:
    """Whether a part's path below `location` has the split as a word, as `train-0.jsonl` has."""
    below = part.name.removeprefix(os.path.commonpath([part.name, location]))
    return bool(re.search(rf"(?<![a-z]){re.escape(split)}(?![a-z])", below, re.I))


def _of_split(parts: list[Part], split: str, location: str) -> list[Part]:
    if chosen := [part for part in parts if in_split(part, split, location)]:
        return chosen
    raise UserError(f"No file in {location} has `{split}` in its name. Mend or remove `split:`.")


def _matches(pattern: str) -> list[Path]:
    path = Path(pattern)
    # The folders that exist are taken literally: a recipe may lie in one called `run[1]`.
    root = next(parent for parent in path.parents if os.path.isdir(parent))
    rest = str(path.relative_to(root))
    if not glob.has_magic(rest):
        first = Path(rest).parts[0]
        near = get_close_matches(first, os.listdir(root) if os.access(root, os.R_OK) else [], n=1)
        hint = f"Did you mean {root / near[0]}?" if near else "Check the path."
        raise UserError(f"{pattern} does not exist. {hint}")
    found = _sorted([root / name for name in glob.glob(rest, root_dir=root, recursive=True)])
    if not found:
        raise UserError(f"No file matches {pattern}. Check the pattern.")
    found = [path for path in found if not _NOT_DATA.fullmatch(path.name)]
    return [path for path in found if path.is_dir() or _DATA_FILE.fullmatch(path.name)] or found


def _parts_in(path: Path, wanted: Wanted) -> Iterator[Part]:
    if path.is_file():
        # Among many files, `split` chooses files, and not sheets or keys inside each.
        yield Part(str(path), (path,), Wanted(usual=wanted.split or wanted.usual))
    elif is_task_folder(path):
        yield TaskFolders(str(path), (path,), wanted)
    elif splits := _listed_in(path / "dataset_dict.json", "splits"):
        yield from _parts_in(path / wanted.among(splits, str(path)), wanted)
    elif shards := _listed_in(path / "state.json", "_data_files"):
        yield Part(str(path), tuple(path / shard for shard in shards), wanted)
    elif path.is_dir():
        for child in _sorted(list(path.iterdir())):
            is_folder = child.is_dir() and not child.is_symlink()
            if not _NOT_DATA.fullmatch(child.name) and (
                is_folder or (child.is_file() and _DATA_FILE.fullmatch(child.name))
            ):
                yield from _parts_in(child, wanted)


def _listed_in(index: Path, key: str) -> list[str]:
    """The splits or shards named in one of the index files that `datasets` saves."""
    if not index.is_file():
        return []
    try:
        entries = json.loads(index.read_bytes()).get(key, ())
        return [entry if isinstance(entry, str) else entry["filename"] for entry in entries]
    except (ValueError, AttributeError, KeyError, TypeError):
        raise UserError(f"{index} is damaged. Save the dataset again.") from None


def _sorted(paths: list[Path]) -> list[Path]:
    """With `part-2` before `part-10`."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))
