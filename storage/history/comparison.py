"""What changed between two versions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from corrigo.storage import sql
from corrigo.storage.history.integrity import reading
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.records import TABLES
from corrigo.storage.records.table import Table
from corrigo.storage.secrets import without_secrets
from corrigo.storage.stores.store import Store

_PASS_RATES = """
SELECT model || coalesce('@' || left(revision, 12), ''), sum(successes) / sum(samples)
FROM difficulty GROUP BY ALL
"""
_ERROR_SHARES = "SELECT error_type, count(*) / sum(count(*)) OVER () FROM diagnoses GROUP BY 1"


@dataclass(frozen=True)
class RowChanges:
    added: int
    removed: int
    changed: int
    """Rows that kept their key. In a table with no key they count as removed and added."""


@dataclass(frozen=True)
class Comparison:
    """Each mapping but `rows` holds a pair: the value before and after, or None for none."""

    rows: dict[str, RowChanges]
    recipe: dict[str, tuple[Any, Any]]
    pass_rates: dict[str, tuple[float | None, float | None]]
    error_shares: dict[str, tuple[float | None, float | None]]


def compare(store: Store, before: Manifest, after: Manifest) -> Comparison:
    def shifts(query: str) -> dict[str, tuple[Any, Any]]:
        old, new = (dict(_fetch(store, manifest, query)) for manifest in (before, after))
        return dict(_differences(old, new))

    with reading(store, before, after):
        rows = {
            name: _row_changes(store, table, before, after)
            for name, table in TABLES.items()
            if not table.bookkeeping
        }
        return Comparison(
            rows={name: found for name, found in rows.items() if found != RowChanges(0, 0, 0)},
            # The manifests of earlier releases can hold secrets.
            recipe=dict(_differences(*(without_secrets(m.recipe) for m in (before, after)))),
            pass_rates=shifts(_PASS_RATES),
            error_shares=shifts(_ERROR_SHARES),
        )


def _row_changes(store: Store, table: Table, before: Manifest, after: Manifest) -> RowChanges:
    # Shards that the versions share cannot differ, so only the others are read.
    held, holds = (set(manifest.tables.get(table.name, ())) for manifest in (before, after))
    if held == holds:
        return RowChanges(0, 0, 0)
    old, new = (sql.scan(store, table, list(shards)) for shards in (held - holds, holds - held))
    key = table.key or "NULL"
    # Rows are compared by hash, since whole ones take gigabytes when a million have changed.
    # DuckDB hashes an empty list as it does a null, so the nulls are hashed too.
    nulls = ", ".join(f'"{column.name}" IS NULL' for column in table.columns)
    hashed = f"{key} AS key, hash(whole, {nulls})"
    query = f"""
        WITH held AS MATERIALIZED (SELECT {hashed} FROM ({old}) AS whole),
        holds AS MATERIALIZED (SELECT {hashed} FROM ({new}) AS whole),
        gone AS (FROM held EXCEPT ALL FROM holds), come AS (FROM holds EXCEPT ALL FROM held)
        SELECT (SELECT count(*) FROM come), (SELECT count(*) FROM gone),
               (SELECT count(*) FROM come WHERE key IN (SELECT key FROM gone))
    """
    ((come, gone, changed),) = _fetch(store, after, query)
    return RowChanges(come - changed, gone - changed, changed)


def _fetch(store: Store, manifest: Manifest, query: str) -> list[Any]:
    with sql.connect(store, manifest.tables, query) as database:
        return list(database.sql(query).fetchall())


def _differences(
    before: Mapping[str, Any], after: Mapping[str, Any], path: str = ""
) -> Iterator[tuple[str, tuple[Any, Any]]]:
    for key in sorted({*before, *after}):
        old, new = before.get(key), after.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(old, new, f"{path}{key}.")
        elif old != new:
            yield f"{path}{key}", (old, new)
