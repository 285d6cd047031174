"""Find the rows that refer to a missing row or repeat a key, in many versions at once.

Versions share most of their shards, so each shard is read once, and what is found is charged to the
versions that hold it. A set of versions is an integer with a bit for each.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import or_

import duckdb
import pyarrow as pa

from corrigo.storage import sql
from corrigo.storage.history.manifest import Manifest, Shard
from corrigo.storage.records import TABLES
from corrigo.storage.records.table import Table
from corrigo.storage.stores.store import Store

_REFERENCES = {"problem_id": "problems", "attempt_id": "attempts", "variant_id": "variants"}
_Counts = Iterator[tuple[int, int]]
"""Sets of versions, each with a number of rows that are at fault in all of them."""


def row_faults(store: Store, manifests: Sequence[Manifest]) -> Iterator[tuple[Manifest, str]]:
    with sql.new_database(store) as database:
        yield from _Rows(store, database, manifests).faults()


class _Rows:
    def __init__(
        self, store: Store, database: duckdb.DuckDBPyConnection, manifests: Sequence[Manifest]
    ) -> None:
        self._store, self._database, self._manifests = store, database, manifests
        # A manifest that lists a file twice holds its rows twice, so each listing is a part.
        parts: dict[tuple[str, Shard, int], int] = defaultdict(int)
        for bit, manifest in enumerate(manifests):
            for name, shards in manifest.tables.items():
                for shard, listings in Counter(shards).items():
                    for listing in range(listings):
                        parts[name, shard, listing] |= 1 << bit
        self._holders = list(parts.values())
        self._shards: dict[str, list[Shard]] = defaultdict(list)
        for name, shard, listing in parts:
            if not listing:
                self._shards[name].append(shard)
        files = pa.array([store.url(shard.path) for _, shard, _ in parts], pa.string())
        database.register("parts", pa.table({"filename": files, "part": range(len(files))}))

    def faults(self) -> Iterator[tuple[Manifest, str]]:
        for table in TABLES.values():
            if not self._shards[table.name]:
                continue
            kinds = {
                f"whose {column.name} is not in `{target}`": self._dangling(table, column.name)
                for column in table.columns
                if (target := _REFERENCES.get(column.name))
            }
            if table.key:
                kinds[f"that repeat another's {table.key}"] = self._repeated(table, table.key)
            for fault, counts in kinds.items():
                found = [(holders, rows) for holders, rows in counts if holders]
                for bit, manifest in enumerate(self._manifests):
                    if total := sum(rows for holders, rows in found if holders >> bit & 1):
                        yield manifest, f"rows of `{table.name}` {fault}: {total:,}"

    def _dangling(self, table: Table, column: str) -> _Counts:
        query = f"""
            SELECT part, homes, count(*) FROM ({self._values(table, column)})
            LEFT JOIN ({self._homes(TABLES[_REFERENCES[column]], "id")}) USING (value)
            WHERE value IS NOT NULL GROUP BY ALL
        """
        for part, homes, rows in self._database.sql(query).fetchall():
            found_in = functools.reduce(or_, (self._holders[home] for home in homes or ()), 0)
            yield self._holders[part] & ~found_in, rows

    def _repeated(self, table: Table, key: str) -> _Counts:
        query = f"SELECT homes, count(*) FROM ({self._homes(table, key)}) GROUP BY ALL"
        for homes, rows in self._database.sql(query).fetchall():
            seen_in = 0
            for home in homes:
                yield self._holders[home] & seen_in, rows
                seen_in |= self._holders[home]

    def _homes(self, table: Table, key: str) -> str:
        """A query for each value of a key, with the parts that hold it."""
        values = self._values(table, key)
        return f"SELECT value, list_sort(list(part)) AS homes FROM ({values}) GROUP BY value"

    def _values(self, table: Table, column: str) -> str:
        if not (shards := self._shards[table.name]):
            return "SELECT '' AS value, 0 AS part WHERE false"
        rows = sql.scan(self._store, table, shards, filename=True)
        values = f"SELECT {column} AS value, filename FROM ({rows})"
        return f"SELECT value, part FROM ({values}) JOIN parts USING (filename)"
