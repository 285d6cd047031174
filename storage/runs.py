"""The `runs` table: a file for each run, beside the versions."""

import io

import pyarrow.parquet as pq

from corrigo.storage.records import TABLES
from corrigo.storage.records.table import load
from corrigo.storage.records.training import Run
from corrigo.storage.shards import to_arrow
from corrigo.storage.store import Store


def save_run(store: Store, run: Run) -> None:
    file = io.BytesIO()
    pq.write_table(to_arrow(TABLES["runs"], [run]), file, compression="zstd")
    store.write(f"runs/{run.id}.parquet", file.getvalue())


def find_run(store: Store, run_id: str) -> Run | None:
    if not store.exists(path := f"runs/{run_id}.parquet"):
        return None
    (row,) = pq.read_table(io.BytesIO(store.read(path))).to_pylist()
    return load(Run, row)
