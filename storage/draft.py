"""A draft: the next version while a build is making it.

It starts as its parent's shards. What it writes goes under `work/<build id>/`, where no reader
looks, so a build that fails leaves the versions and their data as they were.
"""

import copy
import functools
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa

from corrigo.storage import sql
from corrigo.storage.history.manifest import Manifest, Shard, Shards
from corrigo.storage.history.shards import BATCH_ROWS, ShardWriter
from corrigo.storage.records import TABLES
from corrigo.storage.sql.cursors import Cursors
from corrigo.storage.stores.store import Store

if TYPE_CHECKING:
    import polars as pl

Row = dict[str, Any]
Parameters = Mapping[str, object]
"""Values for `$name` in a query. An Arrow table or Polars frame becomes a table called `name`."""

# Both are of compressed bytes, which is all that is known of a shard without reading it.
_PART_BYTES, _SHORT_ROW = 12 << 20, 1024
_PARTS = """
SELECT list(problem_id) AS ids, list_sort(list_distinct(flatten(list(names)))) AS files FROM (
    SELECT *, floor(sum(weight) OVER (ORDER BY place, problem_id) / $size) AS part FROM (
        SELECT problem_id, list(DISTINCT filename) AS names,
            sum(weight) AS weight, min(place) AS place
        FROM ({}) JOIN files USING (filename) GROUP BY problem_id
    )
) GROUP BY part ORDER BY part
"""


class Draft:
    def __init__(self, store: Store, parent: Manifest | None, id: str | None = None) -> None:
        """With the `id` of another process's draft, this one writes to that one's folder."""
        self.store = store
        self.parent = parent
        self.id = id or f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{uuid.uuid4().hex[:6]}"
        self.folder = f"work/{self.id}"
        self.shards: Shards = dict(parent.tables) if parent else {}
        self._part: pa.Table | None = None

    def in_parts(self) -> Iterator["Draft"]:
        """Copies to read from, each with all the attempts of some problems and none of the rest.

        A join or a list holds its texts in memory. Over long traces, a query that treats each
        problem alone should run a part at a time. Short ones make one part, however many they are.
        """
        shards = {self.store.url(shard.path): shard for shard in self.shards.get("attempts", ())}
        weights = [max(shard.bytes / shard.rows - _SHORT_ROW, 0) for shard in shards.values()]
        if sum(w * s.rows for w, s in zip(weights, shards.values(), strict=True)) <= _PART_BYTES:
            yield self
            return
        files = pa.table({"filename": list(shards), "weight": weights, "place": range(len(shards))})
        attempts = sql.scan(self.store, TABLES["attempts"], list(shards.values()), filename=True)
        for row in self.arrow(_PARTS.format(attempts), files=files, size=_PART_BYTES).to_pylist():
            part = copy.copy(self)
            part.shards = self.shards | {"attempts": tuple(map(shards.__getitem__, row["files"]))}
            part._part = pa.table({"id": row["ids"]})
            yield part

    def arrow(self, query: str, /, **parameters: object) -> pa.Table:
        with self._run(query, parameters) as result:
            return result.to_arrow_table()

    def frame(self, query: str, /, **parameters: object) -> "pl.DataFrame":
        with self._run(query, parameters) as result:
            frame: pl.DataFrame = result.pl()
        return frame

    def value(self, query: str, /, **parameters: object) -> Any:
        """The first column of the first row, or None."""
        with self._run(query, parameters) as result:
            rows = result.limit(1).fetchall()
        return rows[0][0] if rows else None

    def rows(self, query: str, /, **parameters: object) -> Iterator[Row]:
        """Stream a query's rows, from the draft as it is at the first of them."""
        for batch in self.batches(BATCH_ROWS, query, **parameters):
            yield from batch.to_pylist()

    def batches(self, size: int, query: str, /, **parameters: object) -> Iterator[pa.RecordBatch]:
        with self._run(query, parameters) as result:
            yield from result.to_arrow_reader(size)

    def writer(self) -> ShardWriter:
        """For many records. Hand what it `finish`es to `merge`."""
        return ShardWriter(self.store, self.folder)

    def add(self, records: Iterable[object]) -> None:
        """Add records to their tables, replacing older rows that have the same key."""
        writer = self.writer()
        writer.add(records)
        self.merge(writer.finish())

    def insert(self, name: str, query: str, /, **parameters: object) -> None:
        """Add a query's rows to a table, as `add` would. Columns that it leaves out are null."""
        self.merge({name: self._write(name, query, parameters)})

    def merge(self, written: Shards) -> None:
        for name, shards in written.items():
            table = TABLES[name]
            if table.key and shards:
                newer = sql.scan(self.store, table, shards)
                self.remove(name, f"{table.key} IN (SELECT {table.key} FROM ({newer}))")
            self.shards[name] = (*self.shards.get(name, ()), *shards)

    def remove(self, name: str, condition: str, /, **parameters: object) -> None:
        """Remove a table's rows that meet a condition. Only shards that hold one are rewritten."""
        table, shards = TABLES[name], self.shards.get(name, ())
        if not shards:
            return
        everything = sql.scan(self.store, table, shards, filename=True)
        query = f"SELECT DISTINCT filename FROM ({everything}) AS {name} WHERE {condition}"
        files = set(self.arrow(query, **parameters)["filename"].to_pylist())
        touched = [shard for shard in shards if self.store.url(shard.path) in files]
        if not touched:
            return
        rest = (
            f"SELECT * FROM ({sql.scan(self.store, table, touched)}) AS {name} "
            f"WHERE NOT coalesce({condition}, false)"
        )
        untouched = (shard for shard in shards if self.store.url(shard.path) not in files)
        self.shards[name] = (*untouched, *self._write(name, rest, parameters))

    def replace(self, name: str, condition: str, query: str, /, **parameters: object) -> None:
        """Make the rows that meet `condition` those of `query`, writing only the difference.

        This is for a stage that decides afresh in each build. The query's rows must be distinct.
        """
        table = TABLES[name]
        fresh = self._write(name, query, parameters)
        wanted = sql.scan(self.store, table, fresh)
        same = " AND ".join(
            f'wanted."{c.name}" IS NOT DISTINCT FROM {name}."{c.name}"' for c in table.columns
        )
        self.remove(name, f"({condition}) AND NOT EXISTS (FROM ({wanted}) AS wanted WHERE {same})")
        self.insert(name, f"FROM ({wanted}) AS wanted ANTI JOIN {name} ON {same}")

    def _run(
        self, query: str, parameters: Parameters
    ) -> AbstractContextManager[duckdb.DuckDBPyRelation]:
        views = sql.queries(self.store, self.shards, query)
        if self._part is not None and "attempts" in views:
            views["attempts"] = f"FROM ({views['attempts']}) WHERE problem_id IN (FROM in_part)"
            parameters = {**parameters, "in_part": self._part}
        return self._cursors.run(query, views, parameters)

    @functools.cached_property
    def _cursors(self) -> Cursors:
        return Cursors(sql.new_database(self.store))

    def _write(self, name: str, query: str, parameters: Parameters) -> tuple[Shard, ...]:
        whole = f"{sql.scan(self.store, TABLES[name], ())} UNION ALL BY NAME FROM ({query})"
        writer = self.writer()
        with self._run(whole, parameters) as result:
            writer.add_batches(name, result.to_arrow_reader(BATCH_ROWS))
        return writer.finish().get(name, ())
