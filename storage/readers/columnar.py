"""Parquet files, and the Arrow files that `datasets` saves."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from corrigo.storage.readers.decoding import open_bytes
from corrigo.storage.readers.rows import Fields

_BATCH_ROWS = 512


def read_parquet(path: Path) -> Iterator[Fields]:
    with open_bytes(path) as file:
        parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        yield from _fields(parquet.iter_batches(_BATCH_ROWS, use_threads=False))


def read_arrow(path: Path) -> Iterator[Fields]:
    with pa.OSFile(str(path)) as file:
        indexed = file.read(6) == b"ARROW1"
        file.seek(0)
        if indexed:
            reader = pa.ipc.open_file(file)
            yield from _fields(map(reader.get_batch, range(reader.num_record_batches)))
        else:
            yield from _fields(pa.ipc.open_stream(file))


def _fields(batches: Iterable[pa.RecordBatch]) -> Iterator[Fields]:
    for batch in batches:
        for index, field in enumerate(batch.schema):
            # By way of text, a 32-bit 0.1 stays 0.1 and does not become 0.10000000149.
            if field.type == pa.float32():
                widened = batch.column(index).cast(pa.string()).cast(pa.float64())
                batch = batch.set_column(index, field.name, widened)
        for start in range(0, batch.num_rows, _BATCH_ROWS):
            yield from batch.slice(start, _BATCH_ROWS).to_pylist()
