"""The version that a report is about, open for the many queries of its sections."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb

from corrigo.storage import sql
from corrigo.storage.history.integrity import require_whole
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.sql.query import readable_shards
from corrigo.storage.stores.store import Store

Row = dict[str, Any]

# Most sections read these views, directly or through others, so each is computed once. `sft` is
# held without its text.
_HELD = {
    "dropped": "*",
    "difficulty": "*",
    "sft": "id, problem_id, attempt_id, family, method, split",
    "funnel": "*",
}


@dataclass(frozen=True)
class Version:
    store: Store
    manifest: Manifest
    _database: duckdb.DuckDBPyConnection

    def rows(self, query: str, /, **parameters: object) -> list[Row]:
        result = self._database.sql(query, params=parameters or None)
        return [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]

    def row(self, query: str, /, **parameters: object) -> Row:
        (row,) = self.rows(query, **parameters)
        return row


@contextmanager
def open_version(store: Store, manifest: Manifest) -> Iterator[Version]:
    """`runs` holds those made on this version or an earlier one, and comparisons' results."""
    require_whole(store, manifest)
    with sql.connect(store, readable_shards(store, manifest)) as database:
        earlier = f"coalesce(try_cast(version[2:] AS BIGINT), 0) <= {manifest.number}"
        runs = f"FROM runs WHERE stage = 'compare' OR (arm IS NULL AND {earlier})"
        queries = {name: f"SELECT {columns} FROM {name}" for name, columns in _HELD.items()}
        for name, query in {**queries, "runs": runs}.items():
            database.execute(f"CREATE TABLE held_{name} AS {query}")
            database.execute(f"CREATE OR REPLACE VIEW {name} AS FROM held_{name}")
        yield Version(store, manifest, database)
