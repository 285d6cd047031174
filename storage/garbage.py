"""Find and delete the files that nothing needs."""

import time
from dataclasses import dataclass

from corrigo.storage import versions
from corrigo.storage.leases import live_leases
from corrigo.storage.store import File, Store

# A work folder this young may belong to a build that is still writing its lease.
_UNLEASED_SECONDS = 60


@dataclass(frozen=True)
class Garbage:
    versions: list[int]
    files: list[File]
    """In a safe order of deletion: a manifest goes before the shards that it names."""


def find_garbage(store: Store, keep: int | None = None) -> Garbage:
    """Leftovers of dead builds, and with `keep`, untagged versions but the newest so many.

    The journal, cached embeddings and training runs are never garbage.
    """
    # Read in this order, a shard that a build publishes meanwhile is not listed, or is seen in its
    # work folder, or is seen in its manifest.
    data = store.list("data")
    leases, work = live_leases(store), store.list("work")
    manifests = [versions.read_version(store, n) for n in versions.existing_numbers(store)]

    spared = {manifest.number for manifest in (manifests[-keep:] if keep else manifests)}
    spared.add(max((manifest.number for manifest in manifests if manifest.passed), default=0))
    spared.update(versions.tags(store).values())
    spared.update(lease.parent for lease in leases.values() if lease.parent)
    needed = {s.path for m in manifests if m.number in spared for s in m.shards()}
    old = [manifest.number for manifest in manifests if manifest.number not in spared]

    leased = {_work_folder(file) for file in work if file.path.endswith("/lease.json")}
    young = {_work_folder(file) for file in work if _is_young(file)} - leased
    running = [file for file in work if _work_folder(file) in leases.keys() | young]
    needed.update("data" + file.path.removeprefix(_work_folder(file)) for file in running)
    needed.update(file.path for file in running)

    old_paths = {versions.manifest_path(number) for number in old}
    files = [
        f for f in store.list("versions") if f.path in old_paths or f.path.endswith(".partial")
    ]
    files += [file for file in data if file.path.endswith((".parquet", ".partial"))] + work
    return Garbage(
        old,
        [
            f
            for f in files
            if f.path not in needed and not (running and f.path.endswith(".partial"))
        ],
    )


def collect(store: Store, garbage: Garbage) -> None:
    for file in garbage.files:
        store.delete(_work_folder(file) if file.path.startswith("work/") else file.path)


def _work_folder(file: File) -> str:
    return "/".join(file.path.split("/")[:2])


def _is_young(file: File) -> bool:
    return time.time() - file.modified < _UNLEASED_SECONDS
