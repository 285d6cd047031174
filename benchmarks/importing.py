"""Import public data sets as they are, then time the import of many attempts."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.harness import arguments, print_table, run_measured, timed
from corrigo.pipelines.build import start_build
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages import ingest

_PROBLEM_FILES = (
    *("gsm8k/train.jsonl", "gsm8k/test.jsonl", "math500/test.jsonl", "math500/math.parquet"),
    *("svamp/SVAMP.json", "mawps/test.jsonl"),
)
_COUNTS = """
SELECT count(*) AS problems, count(reference) AS "with a reference",
       (SELECT coalesce(sum(score - 1), 0)::BIGINT FROM decisions) AS "repeats merged",
       (SELECT count(*) FROM attempts) AS attempts, (SELECT count(*) FROM set_aside) AS "set aside"
FROM problems
"""


def import_alone(recipe: dict[str, Any]) -> dict[str, Any]:
    with (
        tempfile.TemporaryDirectory() as corpus,
        start_build(Recipe.model_validate(recipe), corpus) as build,
    ):
        ingest.run(build)
        return next(build.draft.rows(_COUNTS))


def public_files(data: Path) -> None:
    recipes: dict[str, dict[str, Any]] = {
        name: {"problems": data / name} for name in _PROBLEM_FILES
    }
    recipes["math500, both files"] = {"problems": data / "math500"}
    recipes["qwen_math_samples, `columns: {answer: answer}`"] = {
        "attempts": {"source": data / "qwen_math_samples", "columns": {"answer": "answer"}}
    }
    for name in ("lm_eval", "nemo_gym/mcqa.jsonl", "nemo_gym/ns_tools.jsonl", "thip"):
        recipes[name] = {"attempts": data / name}
    print_table([{"input": name, **import_alone(recipe)} for name, recipe in recipes.items()])


def many_attempts(data: Path, count: int) -> None:
    """GSM8K's training solutions, each made distinct, eight to a problem."""
    with open(data / "gsm8k/train.jsonl", encoding="utf-8") as lines:
        problems = [json.loads(line) for line in lines]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "attempts.jsonl")
        with open(path, "w", encoding="utf-8") as file:
            for index in range(count):
                problem = problems[index // 8 % len(problems)]
                row = {
                    "question": f"{index // 8}. {problem['question']}",
                    "answer": problem["answer"].rpartition("#### ")[2],
                    "response": f"Try {index}. {problem['answer']}",
                }
                file.write(json.dumps(row) + "\n")
        with open(path, encoding="utf-8") as lines:
            _, parsing = timed(lambda: sum(1 for _ in map(json.loads, lines)))
        cost = run_measured([sys.executable, "-m", "benchmarks.importing", "--only", path])
        figures = {"attempts": count, "file, MB": path.stat().st_size // 10**6}
    times = {"seconds": cost.seconds, "times `json.loads` alone": cost.seconds / parsing}
    print_table([{**figures, **times, "peak GB": cost.peak_gb}])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--attempts", type=int, default=1_000_000, help="how many to time")
    parser.add_argument("--only", type=Path, help="just import this file of attempts")
    options = parser.parse_args()
    if options.only:
        print_table([import_alone({"attempts": options.only})])
        return
    public_files(options.data)
    if options.attempts:
        many_attempts(options.data, options.attempts)


if __name__ == "__main__":
    main()
