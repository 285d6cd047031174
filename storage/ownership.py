"""Tell Corrigo's files from a user's, by name: a corpus may share its folder with other things."""

import re

from corrigo.storage.records import TABLES
from corrigo.storage.stores.files import FOLDERS
from corrigo.storage.stores.store import Store

TAG = r"[A-Za-z][A-Za-z0-9_.-]{0,99}"
_STAMP = r"\d{8}T\d{6}-[0-9a-f]+"
_SHARD = rf"({'|'.join(TABLES)})/[0-9a-f]{{64}}\.parquet"
_NAMES = (
    rf"data/{_SHARD}",
    r"embeddings/[0-9a-f]+/(commit|[0-9a-f]{32}\.f16)",
    r"issued/v[1-9]\d*",
    rf"journal/{_STAMP}\.jsonl",
    r"runs/[0-9a-f]+(-\d+)?\.parquet",
    rf"tags/{TAG}\.json",
    rf"usage/{_STAMP}(/[^/]+)?\.jsonl",
    r"versions/v[1-9]\d*\.json",
    rf"work/{_STAMP}/(lease\.json|probe|subjects/\d+\.arrow|{_SHARD})",
)
_OWN = re.compile("|".join(_NAMES), re.ASCII)
_LEFTOVER = re.compile(r"(.+)\.[0-9a-f]{8}\.partial")


def is_own(path: str) -> bool:
    return _OWN.fullmatch(path) is not None


def is_leftover(path: str) -> bool:
    """Whether it is what an interrupted write of one of Corrigo's files left."""
    match = _LEFTOVER.fullmatch(path)
    return match is not None and is_own(match[1])


def foreign_entries(store: Store) -> list[str]:
    """The names at the corpus's root that are, or hold, someone else's files, hidden ones aside."""
    names = {entry.name for entry in store.local.glob("[!.]*")} if store.local else set()
    names -= {*FOLDERS, "checkpoints"}
    for folder in FOLDERS:
        paths = (file.path for file in store.list(folder) if "/." not in file.path)
        if not all(is_own(path) or is_leftover(path) for path in paths):
            names.add(folder)
    return sorted(names)
