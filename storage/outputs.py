"""Refuse an `--out` that would destroy the corpus's own files, or a file that it was built from."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.history import versions
from corrigo.storage.stores.store import Store

_NAMING_FILES = ("problems", "attempts", "overrides", "screen", "evaluate", "prompts")


def check_output(store: Store, out: Path) -> None:
    """`out` is a file to be written, or a folder to be replaced."""
    if store.holds(out):
        raise UserError(
            f"--out {out} is inside the corpus, among its own files. Choose another place."
        )
    at_risk = [path for path in (out.iterdir() if out.is_dir() else [out]) if path.is_file()]
    if not at_risk:
        return
    paths, hashes = _inputs(store)
    for path in at_risk:
        # The hash still knows an input after its folder has been moved or copied.
        if path.resolve() in paths or (path.stat().st_size and _sha256(path) in hashes):
            what = "is" if path == out else f"holds {path.name}, which is"
            raise UserError(f"--out {out} {what} an input of the corpus. Choose another name.")


def _inputs(store: Store) -> tuple[set[Path], set[str]]:
    """The files that any version read or that its recipe names, and the hashes of those read."""
    from corrigo.storage.readers.locations import find_parts
    from corrigo.storage.readers.splits import Wanted

    locations: set[str] = set()
    hashes: set[str] = set()
    for number in versions.version_numbers(store):
        with suppress(CorrigoError):
            manifest = versions.read_version(store, number)
            locations.update(_paths_in([manifest.recipe.get(key) for key in _NAMING_FILES]))
            locations.update(_paths_in([given.source for given in manifest.inputs]))
            hashes.update(given.sha256 for given in manifest.inputs)
    paths: set[Path] = set()
    for location in locations:
        with suppress(UserError, OSError):
            parts = find_parts(location, Wanted())
            paths.update(file.resolve() for part in parts for file in part.files)
    return paths, hashes


def _paths_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(item)
    elif isinstance(value, str) and Path(value).is_absolute():
        yield value


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
