"""The `runs` table: a file for each run, beside the versions."""

import io

import pyarrow.parquet as pq

from corrigo.storage.errors import CorrigoError
from corrigo.storage.history.shards import to_arrow
from corrigo.storage.ownership import is_own
from corrigo.storage.records import TABLES
from corrigo.storage.records.table import load
from corrigo.storage.records.training import Run
from corrigo.storage.stores.files import File
from corrigo.storage.stores.store import Store


def save_run(store: Store, run: Run) -> None:
    file = io.BytesIO()
    pq.write_table(to_arrow(TABLES["runs"], [run]), file, compression="zstd")
    store.write(f"runs/{run.id}.parquet", file.getvalue())


def find_run(store: Store, run_id: str) -> Run | None:
    return read_run(store, path) if store.exists(path := f"runs/{run_id}.parquet") else None


def run_files(store: Store) -> list[File]:
    return [file for file in store.list("runs") if is_own(file.path)]


def read_run(store: Store, path: str) -> Run:
    data = store.read(path)
    try:
        (row,) = pq.read_table(io.BytesIO(data)).to_pylist()
    except (ValueError, OSError):
        raise CorrigoError(f"{store.url(path)} is damaged. Restore it, or delete it.") from None
    return load(Run, row)
