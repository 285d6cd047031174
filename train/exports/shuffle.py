"""Sort rows by a hash, through a temporary file, in memory that does not grow with their number.

DuckDB's own sort spills too, but runs out of a bounded memory when rows are as long as thinking.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from corrigo.storage.batches import runs

KEY = "shuffle_key"
"""The column to sort by: an evenly spread hash in hexadecimal."""
_BUCKET_ROWS = 1024
_RUN_BYTES = 64 << 20


class Shuffled:
    """Rows are dealt into buckets by their key's first digits. A bucket is sorted when read."""

    def __init__(self, rows: pa.RecordBatchReader, count: int, spool: IO[bytes]) -> None:
        digits = math.ceil(math.log(max(count / _BUCKET_ROWS, 1), 16))
        self._buckets: dict[str, list[int]] = defaultdict(list)
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_file(spool, rows.schema, options=options) as writer:
            pieces = (piece for run in runs(rows, _RUN_BYTES) for piece in _dealt(run, digits))
            for number, (bucket, batch) in enumerate(pieces):
                writer.write_batch(batch)
                self._buckets[bucket].append(number)
        self._file = pa.ipc.open_file(spool)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for _, numbers in sorted(self._buckets.items()):
            bucket = pa.Table.from_batches([self._file.get_batch(number) for number in numbers])
            yield from bucket.sort_by(KEY).drop_columns(KEY).to_batches(128)


def _dealt(run: pa.Table, digits: int) -> Iterator[tuple[str, pa.RecordBatch]]:
    run, start = run.sort_by(KEY), 0
    sizes = pc.value_counts(pc.utf8_slice_codeunits(run[KEY], 0, digits)).to_pylist()
    for bucket, size in sorted((entry["values"], entry["counts"]) for entry in sizes):
        for batch in run.slice(start, size).to_batches():
            yield bucket, batch
        start += size
