"""Live rollouts with Python on SVAMP, and what the methods for traces make of those that fail."""

import json
import random
import tempfile
from pathlib import Path

from benchmarks.harness import arguments, print_table
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage import sql
from corrigo.storage.history import versions
from corrigo.storage.stores.store import open_store

_QUERIES = (
    """
    SELECT
        CASE
            WHEN id IN (SELECT attempt_id FROM rollbacks) THEN 'a call failed'
            WHEN verdict = 'no_answer' AND turns IS NOT NULL THEN 'gave up, with no error'
            ELSE 'other'
        END AS trace,
        count(*) AS attempts, count_if(verdict = 'correct') AS correct,
        count_if(id IN (SELECT attempt_id FROM corrections)) AS corrected
    FROM attempts GROUP BY ALL ORDER BY ALL
    """,
    """
    SELECT method, outcome, count(*) AS tries, sum(generated_tokens) AS tokens FROM (
        SELECT method, 'kept' AS outcome, generated_tokens FROM corrections
        UNION ALL
        SELECT method, filter, generated_tokens FROM rejections JOIN decisions ON subject_id = id
    ) GROUP BY ALL ORDER BY ALL
    """,
)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--model", default="ibm-granite/granite-4.0-350m")
    parser.add_argument("--teacher")
    parser.add_argument("--style", default="native")
    parser.add_argument("--skip", type=int, default=24, help="the first 24 were used for tuning")
    parser.add_argument("--count", type=int, default=90)
    parser.add_argument("--methods", nargs="+", default=["retry_call"])
    parser.add_argument("--corpus", type=Path, required=True)
    options = parser.parse_args()
    rows = json.loads((options.data / "svamp" / "SVAMP.json").read_text())
    random.Random(0).shuffle(rows)
    with tempfile.TemporaryDirectory() as folder:
        problems = Path(folder, "svamp.jsonl")
        with problems.open("w") as file:
            for row in rows[options.skip :][: options.count]:
                question, answer = f"{row['Body']} {row['Question']}", f"{row['Answer']:g}"
                print(json.dumps({"question": question, "answer": answer}), file=file)
        local = {"engine": "transformers", "cache_gb": 0.7}
        recipe = {
            "problems": str(problems),
            "policy": local | {"model": options.model},
            "teacher": options.teacher and local | {"model": options.teacher},
            "task": {"tools": {"style": options.style, "max_calls": 3}},
            "generate": {"samples": 1, "max_tokens": 256},
            "diagnose": {},
            "correct": {"methods": options.methods},
        }
        run_build(load_recipe(recipe), options.corpus)
    store = open_store(options.corpus)
    with sql.connect(store, versions.resolve(store, "latest").tables) as connection:
        for query in _QUERIES:
            if rows := connection.sql(query).to_arrow_table().to_pylist():
                print_table(rows)


if __name__ == "__main__":
    main()
