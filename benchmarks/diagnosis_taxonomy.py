"""Build the taxonomy of the wrong GPT-3 solutions to GSM8K, and print it."""

import json
import tempfile
from pathlib import Path

from benchmarks.harness import arguments, print_table
from benchmarks.labelled_steps import read_lines
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage import sql
from corrigo.storage.history import versions
from corrigo.storage.stores.store import open_store

_QUERIES = (
    """
    SELECT cluster_id AS id, any_value(name) AS name, count(*) AS errors,
        count(DISTINCT problem_id) AS problems, count(DISTINCT description) AS descriptions,
        arg_max(explanation, (confidence, attempt_id)) AS surest
    FROM error_members JOIN error_clusters ON id = cluster_id
    JOIN (SELECT attempt_id, explanation, confidence FROM diagnoses) USING (attempt_id)
    GROUP BY cluster_id ORDER BY cluster_id
    """,
    "SELECT error_type, count(*) AS errors FROM diagnoses GROUP BY 1 ORDER BY 2 DESC",
    """
    SELECT verdict, count(*) AS attempts, count(diagnoses.attempt_id) AS diagnosed,
        count(cluster_id) AS clustered
    FROM attempts LEFT JOIN diagnoses ON id = diagnoses.attempt_id
    LEFT JOIN error_members ON id = error_members.attempt_id GROUP BY 1 ORDER BY 1
    """,
    """
    SELECT f.name AS flag, count(subject_id) AS flagged
    FROM (VALUES ('false_equation'), ('suspect_gold')) AS f(name)
    LEFT JOIN decisions ON decisions.filter = f.name GROUP BY 1 ORDER BY 1
    """,
)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--corpus", type=Path, help="keep the corpus in this folder")
    options = parser.parse_args()
    rows = [
        {
            "question": row["question"],
            "answer": row["ground_truth"].rpartition("A:")[2].strip(),
            "solution": row["ground_truth"],
            "response": sample["solution"],
            "model": model,
        }
        for row in read_lines(options.data / "gsm8k_model_solutions/example_model_solutions.jsonl")
        for model, sample in row.items()
        if isinstance(sample, dict)
    ]
    with tempfile.TemporaryDirectory() as folder:
        attempts, corpus = Path(folder, "gpt3.jsonl"), options.corpus or Path(folder, "corpus")
        attempts.write_text("".join(json.dumps(row) + "\n" for row in rows))
        run_build(load_recipe({"attempts": str(attempts), "diagnose": {"taxonomy": {}}}), corpus)
        store = open_store(corpus)
        with sql.connect(store, versions.resolve(store, "latest").tables) as connection:
            for query in _QUERIES:
                print_table(connection.sql(query).to_arrow_table().to_pylist())


if __name__ == "__main__":
    main()
