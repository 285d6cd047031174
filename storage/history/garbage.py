"""Find and delete the files that nothing needs."""

import time
from dataclasses import dataclass

from corrigo.storage.errors import UserError
from corrigo.storage.history import versions
from corrigo.storage.history.leases import live_leases
from corrigo.storage.ownership import is_leftover, is_own
from corrigo.storage.stores.files import File
from corrigo.storage.stores.store import Store

# A work folder this young may belong to a build that is still writing its lease.
_UNLEASED_SECONDS = 60


@dataclass(frozen=True)
class Garbage:
    versions: list[int]
    files: list[File]
    """In a safe order of deletion: a manifest goes before the shards that it names."""


def find_garbage(store: Store, keep: int | None = None) -> Garbage:
    """Garbage is what dead builds left, and with `keep`, untagged versions but the newest so many.

    The journal, cached embeddings, training runs and whatever Corrigo did not write never are.
    """
    # Read in this order, a shard that a build publishes meanwhile is not listed, or is seen in its
    # work folder, or is seen in its manifest.
    data = _own_files(store, "data")
    leases, work = live_leases(store), _own_files(store, "work")
    manifests = [versions.read_version(store, n) for n in versions.existing_numbers(store)]
    for name, fault in versions.broken_tags(store).items():
        raise UserError(
            f"Nothing is deleted while the tag `{name}` is broken, since it may stand for files "
            f"that are wanted: {fault}. {versions.MEND_TAG.format(name)}"
        )

    spared = {manifest.number for manifest in (manifests[-keep:] if keep else manifests)}
    spared.add(max((m.number for m in manifests if m.can_be_latest), default=0))
    spared.update(filter(None, versions.tags(store).values()))
    spared.update(lease.parent for lease in leases.values() if lease.parent)
    needed = {s.path for m in manifests if m.number in spared for s in m.shards()}
    old = [manifest.number for manifest in manifests if manifest.number not in spared]

    leased = {_work_folder(file) for file in work if file.path.endswith("/lease.json")}
    young = {_work_folder(file) for file in work if _is_young(file)} - leased
    running = [file for file in work if _work_folder(file) in leases.keys() | young]
    needed.update("data" + file.path.removeprefix(_work_folder(file)) for file in running)
    needed.update(file.path for file in running)

    old_paths = {versions.manifest_path(number) for number in old}
    files = [f for f in _own_files(store, "versions") if f.path in old_paths or is_leftover(f.path)]
    files += data + work
    return Garbage(
        old, [f for f in files if f.path not in needed and not (running and is_leftover(f.path))]
    )


def collect(store: Store, garbage: Garbage) -> None:
    for file in garbage.files:
        store.delete(file.path)
    # A dead build's folders go too, unless someone has put a file of their own there.
    in_work = [file for file in garbage.files if file.path.startswith("work/")]
    for file in in_work:
        store.remove_if_empty(file.path.rpartition("/")[0])
    for folder in set(map(_work_folder, in_work)):
        store.remove_if_empty(folder)


def _own_files(store: Store, folder: str) -> list[File]:
    return [file for file in store.list(folder) if is_own(file.path) or is_leftover(file.path)]


def _work_folder(file: File) -> str:
    return "/".join(file.path.split("/")[:2])


def _is_young(file: File) -> bool:
    return time.time() - file.modified < _UNLEASED_SECONDS
