"""Time, size and peak memory of `corrigo report` on a corpus of a million attempts.

The corpus is that of `export_memory`, and then a version in which every attempt has changed, as
after a new verifier: the hardest case for the section on changes. The baseline is bare DuckDB
reading every column of that version once.
"""

import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb

from benchmarks.export_memory import write_large_corpus
from benchmarks.harness import CORRIGO, arguments, print_table, run_measured, timed
from corrigo.storage.draft import Draft
from corrigo.storage.history import versions
from corrigo.storage.history.commit import commit
from corrigo.storage.stores.store import Store, open_store
from corrigo.synth.embeddings import Embedder, EmbeddingSettings

_REPEATS = 3
# Embedding every problem would take half an hour. These are the ones that the map draws.
_MAPPED = "SELECT question FROM problems ORDER BY id LIMIT 1000"


def write_mapped_corpus(path: Path, attempts: int) -> None:
    write_large_corpus(path, attempts)
    store = open_store(path)
    draft = Draft(store, parent := versions.resolve(store))
    draft.insert("attempts", "SELECT * REPLACE ('another' AS verifier) FROM attempts")
    Embedder(EmbeddingSettings(), store).encode([row["question"] for row in draft.rows(_MAPPED)])
    commit(draft, recipe=parent.recipe, inputs=parent.inputs, models={}, usage={})
    store.delete(draft.folder)


def read_everything(store: Store) -> None:
    with duckdb.connect() as database:
        for shards in versions.resolve(store).tables.values():
            files = [store.url(shard.path) for shard in shards]
            database.sql(f"SELECT max(hash(COLUMNS(*))) FROM read_parquet({files})").fetchall()


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--attempts", type=int, default=1_000_000)
    parser.add_argument("--corpus", type=Path, help="use this corpus, or build it here and keep it")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        corpus, out = given.corpus or Path(scratch, "corpus"), Path(scratch, "report.html")
        if not corpus.exists():
            # In a process of its own, since a child's peak starts at its parent's size.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_mapped_corpus, corpus, given.attempts).result()
        command = [CORRIGO, "report", f"--corpus={corpus}", f"--out={out}"]
        costs = [run_measured(command) for _ in range(_REPEATS)]
        seconds = statistics.median(cost.seconds for cost in costs)
        store = open_store(corpus)
        _, baseline = timed(lambda: read_everything(store))
        counts = versions.resolve(store).counts
        result = {
            "attempts": counts["attempts"],
            "corrections": counts.get("corrections", 0),
            "seconds": seconds,
            "CPU seconds": statistics.median(cost.cpu_seconds for cost in costs),
            "of baseline": seconds / baseline,
            "page MB": out.stat().st_size / 1e6,
            "peak GB": max(cost.peak_gb for cost in costs),
        }
    print_table([result])


if __name__ == "__main__":
    main()
