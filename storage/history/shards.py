"""Shards: immutable Parquet files, each named by the SHA-256 of its bytes."""

import dataclasses
import functools
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from corrigo.storage.history.manifest import Shard, Shards
from corrigo.storage.records import TABLES
from corrigo.storage.records.table import Table, columns_of, element_of, scalar_of, table_of
from corrigo.storage.stores.store import Store

# Small enough that changing one row rewrites little, large enough that scans stay fast.
SHARD_ROWS = 20_000
# A shard is held whole while it is written or scanned, so long texts make for fewer rows.
SHARD_BYTES = 32 << 20
BATCH_ROWS = 125
_ARROW_SCALARS = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


@functools.cache
def arrow_schema(name: str) -> pa.Schema:
    return pa.schema([(column.name, _arrow_type(column.kind)) for column in TABLES[name].columns])


def to_arrow(table: Table, records: Sequence[object]) -> pa.Table:
    columns = {
        column.name: _plain(column.kind, map(attrgetter(column.name), records))
        for column in table.columns
    }
    return pa.table(columns, schema=arrow_schema(table.name))


def write_shard(store: Store, folder: str, name: str, rows: pa.Table) -> Shard:
    """Write rows of the table `name`, always under its declared schema."""
    schema = arrow_schema(name)
    sink = pa.BufferOutputStream()
    pq.write_table(rows.select(schema.names).cast(schema), sink, compression="zstd")
    data = sink.getvalue().to_pybytes()
    path = f"{folder}/{name}/{hashlib.sha256(data).hexdigest()}.parquet"
    store.write(path, data)
    return Shard(path=path, rows=rows.num_rows, bytes=len(data))


class ShardWriter:
    """Takes records or Arrow batches of any table, and writes them out a shard at a time."""

    def __init__(self, store: Store, folder: str) -> None:
        self._store, self._folder = store, folder
        self._records: dict[type, list[object]] = defaultdict(list)
        self._batches: dict[str, list[pa.RecordBatch]] = defaultdict(list)
        self._rows, self._bytes = Counter[str](), Counter[str]()
        self._written: dict[str, list[Shard]] = defaultdict(list)

    def add(self, records: Iterable[object]) -> None:
        for record in records:
            waiting = self._records[type(record)]
            waiting.append(record)
            if len(waiting) >= BATCH_ROWS:
                self._convert(type(record))

    def add_batches(self, name: str, batches: Iterable[pa.RecordBatch]) -> None:
        """Each batch is held whole, so it should have no more than `BATCH_ROWS`."""
        for batch in batches:
            if self._rows[name] + batch.num_rows > SHARD_ROWS:
                self._flush(name)
            self._batches[name].append(batch)
            self._rows[name] += batch.num_rows
            self._bytes[name] += batch.get_total_buffer_size()
            if self._bytes[name] >= SHARD_BYTES:
                self._flush(name)

    def so_far(self) -> tuple[Shards, dict[str, pa.Table]]:
        """The shards that are written, and the rows that wait to be. More may follow."""
        for kind in list(self._records):
            self._convert(kind)
        waiting = {name: pa.Table.from_batches(rows) for name, rows in self._batches.items()}
        return {name: tuple(shards) for name, shards in self._written.items()}, waiting

    def finish(self) -> Shards:
        for kind in list(self._records):
            self._convert(kind)
        for name in list(self._batches):
            self._flush(name)
        return {name: tuple(shards) for name, shards in self._written.items()}

    def _convert(self, kind: type) -> None:
        table = table_of(kind)
        self.add_batches(table.name, to_arrow(table, self._records.pop(kind)).to_batches())

    def _flush(self, name: str) -> None:
        batches, self._bytes[name] = self._batches.pop(name, []), 0
        if self._rows.pop(name, 0):
            rows = pa.Table.from_batches(batches)
            self._written[name].append(write_shard(self._store, self._folder, name, rows))


def _is_struct(kind: Any) -> bool:
    return isinstance(kind, type) and dataclasses.is_dataclass(kind)


def _arrow_type(kind: Any) -> pa.DataType:
    if element := element_of(kind):
        return pa.list_(_arrow_type(element))
    if _is_struct(kind):
        return pa.struct([(column.name, _arrow_type(column.kind)) for column in columns_of(kind)])
    return _ARROW_SCALARS[scalar_of(kind)]


def _plain(kind: Any, values: Iterable[Any]) -> list[Any]:
    """A column's values as Arrow takes them: nested records become tuples."""
    if not _is_struct(element := element_of(kind)):
        return list(values)
    members = attrgetter(*(column.name for column in columns_of(element)))
    return [None if items is None else [members(item) for item in items] for items in values]
