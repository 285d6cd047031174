"""Purify the error-then-retry traces of MINT and MathCoder, and count what becomes of them."""

import tempfile
from pathlib import Path

from benchmarks.harness import arguments, print_table
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage import sql
from corrigo.storage.history import versions
from corrigo.storage.stores.store import open_store

_SOURCES = {
    "mint_math": {
        "question": "task.prompt",
        "answer": "task.reference",
        "response": "state.history",
    },
    "mathcoder": {"response": "debug_result"},
}
_QUERIES = (
    """
    SELECT
        (SELECT count(*) FROM attempts) AS traces, count(*) AS "with a failed call",
        count_if(verdict = 'correct') AS "and a correct answer",
        count_if(outcome = 'shallow') AS shallow, count_if(outcome = 'deep') AS deep,
        count_if(outcome = 'left alone') AS "left alone"
    FROM rollbacks
    """,
    """
    SELECT gate AS "left alone by", count(*) AS traces, min(reason) AS "such as"
    FROM rollbacks WHERE outcome = 'left alone' GROUP BY 1 ORDER BY 2 DESC, 1
    """,
)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--replay", action="store_true", help="run the purified calls again")
    parser.add_argument("--keep", type=Path, help="keep the corpora in this folder")
    options = parser.parse_args()
    for name, columns in _SOURCES.items():
        recipe = {
            "attempts": {
                "source": str(options.data.resolve() / name / "*.jsonl"),
                "columns": columns,
            },
            "task": {"tools": {} if options.replay else None},
            "correct": {"methods": ["purify"]},
        }
        with tempfile.TemporaryDirectory() as folder:
            corpus = (options.keep or Path(folder)) / name
            run_build(load_recipe(recipe), corpus)
            store = open_store(corpus)
            with sql.connect(store, versions.resolve(store, "latest").tables) as connection:
                for query in _QUERIES:
                    rows = connection.sql(query).to_arrow_table().to_pylist()
                    print_table([{"set": name, **row} for row in rows] or [{"set": name}])


if __name__ == "__main__":
    main()
