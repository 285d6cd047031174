"""A corpus of a million attempts: what a query costs beside bare DuckDB, and what 1% more costs."""

import statistics
import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.harness import CORRIGO, arguments, print_table, run_measured, timed
from benchmarks.synthetic_corpus import write_attempts
from corrigo.storage.history import versions
from corrigo.storage.sql.query import query_result
from corrigo.storage.stores.store import Store, open_store

_QUERY = "SELECT model, verdict, count(*), avg(length(response)) FROM {} GROUP BY ALL"
_RECIPE = "attempts: rollouts-*.jsonl\ndiagnose: {locate: [arithmetic]}\n"
_REPEATS = 7


def build(folder: Path, store: Store) -> dict[str, float]:
    before = sum(file.size for file in store.list(""))
    cost = run_measured([CORRIGO, "build", folder / "recipe.yaml", "--corpus", str(store)])
    written = sum(file.size for file in store.list("")) - before
    return {
        "seconds": cost.seconds,
        "CPU seconds": cost.cpu_seconds,
        "MB written": written / 1e6,
        "peak GB": cost.peak_gb,
    }


def queries(store: Store) -> dict[str, float]:
    manifest = versions.resolve(store)
    files = [store.url(shard.path) for shard in manifest.tables["attempts"]]

    def bare() -> object:
        with duckdb.connect() as database:
            return database.sql(_QUERY.format(f"read_parquet({files})")).fetchall()

    def ours() -> object:
        with query_result(store, versions.resolve(store), _QUERY.format("attempts")) as result:
            return result.fetchall()

    pairs = [(timed(bare)[1], timed(ours)[1]) for _ in range(_REPEATS)]
    theirs, mine = (statistics.median(times) for times in zip(*pairs, strict=True))
    command = [CORRIGO, "sql", "SELECT 1 FROM attempts LIMIT 1", "--corpus", str(store)]
    start = statistics.median(run_measured(command).seconds for _ in range(_REPEATS))
    return {"bare DuckDB s": theirs, "Corrigo s": mine, "ratio": mine / theirs, "start-up s": start}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--attempts", type=int, default=1_000_000)
    parser.add_argument(
        "--keep", type=Path, help="build the corpus in this new folder, and keep it"
    )
    given = parser.parse_args()
    attempts = given.attempts
    if given.keep and given.keep.exists():
        parser.error(f"--keep {given.keep} exists. The first build must start from nothing.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = open_store(given.keep or folder / "corpus")
        (folder / "recipe.yaml").write_text(_RECIPE)
        write_attempts(folder / "rollouts-1.jsonl", attempts)
        first = build(folder, store)
        write_attempts(folder / "rollouts-2.jsonl", attempts // 100, first_problem=attempts)
        more = build(folder, store)
        print(f"{versions.resolve(store).counts}", file=sys.stderr)
        shares = {key: more[key] / first[key] for key in first}
        rows = {"first": first, "1% more": more, "ratio": shares}
        print_table([{"build": label, **row} for label, row in rows.items()])
        print_table([queries(store)])


if __name__ == "__main__":
    main()
