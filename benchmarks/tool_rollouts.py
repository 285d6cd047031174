"""Live rollouts with Python and a real model, and what rollback makes of those that fail."""

from pathlib import Path

from benchmarks.harness import arguments, print_table
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage import sql
from corrigo.storage.history import versions
from corrigo.storage.stores.store import open_store

# A model this small seldom writes code that it is merely allowed to write.
_INSTRUCTION = (
    "Write a short Python script in a ```python block that prints the answer. "
    "Then say what the answer is."
)
_QUERIES = (
    """
    SELECT count(*) AS attempts, count(turns) AS "ran code",
        (SELECT count(*) FROM rollbacks) AS "with a failed call",
        count_if(verdict = 'correct') AS correct, sum(completion_tokens) AS tokens
    FROM attempts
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
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--count", type=int, default=8, help="generated word problems")
    parser.add_argument("--tries", type=int, default=1)
    parser.add_argument("--methods", nargs="+", default=["rollback"])
    parser.add_argument("--corpus", type=Path, required=True)
    options = parser.parse_args()
    recipe = {
        "problems": {"generator": "word_problems", "count": options.count},
        "policy": {"engine": "transformers", "model": options.model},
        "task": {"instruction": _INSTRUCTION, "tools": {"max_calls": 2}},
        "generate": {"samples": 2, "max_tokens": 200},
        "diagnose": {},
        "correct": {"methods": options.methods, "tries": options.tries, "per_problem": 1},
    }
    run_build(load_recipe(recipe), options.corpus)
    store = open_store(options.corpus)
    with sql.connect(store, versions.resolve(store, "latest").tables) as connection:
        for query in _QUERIES:
            if rows := connection.sql(query).to_arrow_table().to_pylist():
                print_table(rows)


if __name__ == "__main__":
    main()
