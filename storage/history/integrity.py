"""Find damage, and keep damaged rows from being used. A shard's name is the hash of its bytes."""

import functools
import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime

from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.history import versions
from corrigo.storage.history.manifest import Manifest, Shard
from corrigo.storage.stores.store import Store

_CHUNK_BYTES = 16 << 20


def find_damage(store: Store, shard: Shard) -> str | None:
    """What is wrong with a shard's file, worded to follow its name."""
    digest, size = hashlib.sha256(), 0
    try:
        while chunk := store.read(shard.path, size, _CHUNK_BYTES):
            digest.update(chunk)
            size += len(chunk)
    except FileNotFoundError:
        return "is missing"
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    if size != shard.bytes:
        return f"has {size:,} bytes instead of {shard.bytes:,}"
    intact = shard.path.endswith(f"/{digest.hexdigest()}.parquet")
    return None if intact else "does not match its hash"


def require_intact(store: Store, shards: Iterable[Shard], holder: str = "The corpus") -> None:
    """Hash shards whose rows are about to be handed on."""
    for shard in shards:
        if damage := find_damage(store, shard):
            raise CorrigoError(
                f"{holder} is damaged: {store.url(shard.path)} {damage}. Restore the file "
                "from a backup. `corrigo check` lists the versions that are still whole."
            ) from None


def require_whole(store: Store, manifest: Manifest) -> None:
    """A quick look. It hashes only the files whose size is off, or that changed after commit."""
    committed = datetime.fromisoformat(manifest.created).timestamp()
    sizes = {file.path: file.size for file in store.list("data") if file.modified < committed}
    published = (shard for shard in manifest.shards() if shard.path.startswith("data/"))
    doubtful = (shard for shard in published if sizes.get(shard.path) != shard.bytes)
    require_intact(store, doubtful, manifest.name)


@contextmanager
def reading(store: Store, *manifests: Manifest) -> Iterator[None]:
    """Take the quick look first. If the block fails for no known reason, look at every byte."""
    for manifest in manifests:
        require_whole(store, manifest)
    try:
        yield
    except CorrigoError:
        raise
    except Exception:
        require_intact(store, {shard for manifest in manifests for shard in manifest.shards()})
        if fault := next(_run_faults(store), None):
            raise CorrigoError(fault) from None
        raise


def find_faults(store: Store) -> dict[str, list[str]]:
    """What is wrong with each version, and with any tag or run. A whole version's list is empty."""
    from corrigo.storage.history.references import row_faults

    numbers = versions.existing_numbers(store)
    damage_of = functools.cache(functools.partial(find_damage, store))
    faults: dict[str, list[str]] = {}
    whole = []
    for number in numbers:
        try:
            manifest = versions.read_version(store, number)
        except UserError:
            raise
        except CorrigoError as error:
            faults[f"v{number}"] = [str(error)]
            continue
        faults[manifest.name] = [
            f"{shard.path} {damage}" for shard in manifest.shards() if (damage := damage_of(shard))
        ]
        if not faults[manifest.name]:
            whole.append(manifest)
    for manifest, fault in row_faults(store, whole):
        faults[manifest.name].append(fault)
    if lost := versions.lost_number(store):
        faults[f"v{lost}"] = [f"{versions.manifest_path(lost)} is missing"]
    faults |= {f"tag {name}": [fault] for name, fault in versions.broken_tags(store).items()}
    if damaged := list(_run_faults(store)):
        faults["runs"] = damaged
    return faults


def _run_faults(store: Store) -> Iterator[str]:
    from corrigo.storage.runs import read_run, run_files

    for file in run_files(store):
        try:
            read_run(store, file.path)
        except CorrigoError as error:
            yield str(error)
