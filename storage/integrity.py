"""Check that a corpus is what its manifests say: each file's bytes, and each row's references."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from corrigo.storage import sql, versions
from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.manifest import Manifest, Shard
from corrigo.storage.records import TABLES
from corrigo.storage.store import Store

_REFERENCES = {"problem_id": "problems", "attempt_id": "attempts", "variant_id": "variants"}


def require_whole(store: Store, manifest: Manifest) -> None:
    """A quick look, by size alone, that names a lost or truncated shard."""
    sizes = _sizes(store)
    for shard in manifest.shards():
        if fault := _size_fault(shard, sizes):
            raise CorrigoError(
                f"{manifest.name} is damaged: {store.url(shard.path)} {fault}. Restore the file "
                "from a backup. `corrigo check` lists the versions that are still whole."
            )


def require_intact(store: Store, shards: Iterable[Shard]) -> None:
    """Hash shards whose rows are about to be handed on."""
    for shard in shards:
        if fault := _fault(store, shard):
            raise CorrigoError(
                f"The corpus is damaged: {store.url(shard.path)} {fault}. Restore the file "
                "from a backup. `corrigo check` lists the versions that are still whole."
            )


def find_faults(store: Store) -> dict[str, list[str]]:
    """What is wrong with each version, and with any tag. A whole version has an empty list."""
    numbers, sizes = versions.existing_numbers(store), _sizes(store)
    shard_faults: dict[Shard, str | None] = {}
    faults: dict[str, list[str]] = defaultdict(list)
    for number in numbers:
        found = faults[f"v{number}"]
        try:
            manifest = versions.read_version(store, number)
        except UserError:
            raise
        except CorrigoError as error:
            found.append(str(error))
            continue
        for shard in manifest.shards():
            if shard not in shard_faults:
                shard_faults[shard] = _size_fault(shard, sizes) or _hash_fault(store, shard)
            if shard_faults[shard]:
                found.append(f"{shard.path} {shard_faults[shard]}")
        if not found:
            found.extend(_row_faults(store, manifest))
    for name, number in versions.tags(store).items():
        if number not in numbers:
            faults[f"tag {name}"].append(f"it names v{number}, which is missing")
    return faults


def _sizes(store: Store) -> dict[str, int]:
    return {file.path: file.size for file in store.list("data")}


def _size_fault(shard: Shard, sizes: Mapping[str, int]) -> str | None:
    if shard.path not in sizes:
        return "is missing"
    if sizes[shard.path] != shard.bytes:
        return f"has {sizes[shard.path]:,} bytes instead of {shard.bytes:,}"
    return None


def _fault(store: Store, shard: Shard) -> str | None:
    try:
        return _hash_fault(store, shard)
    except FileNotFoundError:
        return "is missing"


def _hash_fault(store: Store, shard: Shard) -> str | None:
    intact = shard.path.endswith(f"/{hashlib.sha256(store.read(shard.path)).hexdigest()}.parquet")
    return None if intact else "does not match its hash"


def _row_faults(store: Store, manifest: Manifest) -> Iterator[str]:
    with sql.connect(store, manifest.tables, " ".join(TABLES)) as database:
        for name, table in TABLES.items():
            if name not in manifest.tables:
                continue
            counts = {
                f"whose {column.name} is not in `{target}`": (
                    f"count(*) FILTER ({column.name} NOT IN (SELECT id FROM {target}))"
                    if target in manifest.tables
                    else f"count({column.name})"
                )
                for column in table.columns
                if (target := _REFERENCES.get(column.name))
            }
            if table.key:
                counts[f"that repeat another's {table.key}"] = (
                    f"count(*) - count(DISTINCT {table.key})"
                )
            for fault, expression in counts.items():
                ((count,),) = database.sql(f"SELECT {expression} FROM {name}").fetchall()
                if count:
                    yield f"rows of `{name}` {fault}: {count:,}"
