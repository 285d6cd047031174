"""How often each rung gives RL a signal, on GSM8K problems that SmolLM2-360M never solves.

A group of 8 samples gives a signal if some but not all are correct. The run can be stopped and
resumed: the corpus's journal holds every sample.
"""

from pathlib import Path

from benchmarks.harness import arguments, print_table
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage.sql.query import query_result
from corrigo.storage.stores.store import open_store

_SAMPLES = 8
# The ladder's own open rung is 0 by selection, so the open form is sampled afresh.
_SIGNAL = f"""
WITH groups AS (
    SELECT format, successes, chance FROM variants WHERE format <> 'open'
    UNION ALL
    SELECT 'open, sampled again', successes, NULL FROM difficulty
    WHERE problem_id IN (SELECT problem_id FROM variants)
      AND sampling NOT IN (SELECT sampling FROM attempts WHERE purpose = 'probe')
)
SELECT
    format AS rung, count(*) AS problems,
    100 * avg((successes BETWEEN 1 AND {_SAMPLES - 1})::INT) AS "mixed groups %",
    100 * avg(1 - chance ** {_SAMPLES} - (1 - chance) ** {_SAMPLES}) AS "by guessing %",
    100 * avg(successes / {_SAMPLES}) AS "pass rate %",
    100 * avg(chance) AS "chance %"
FROM groups GROUP BY format
ORDER BY list_position(['choice4', 'choice10', 'cloze', 'hint'], format)
"""


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--corpus", type=Path, required=True, help="a folder for the run")
    parser.add_argument("--problems", type=int, default=32)
    options = parser.parse_args()
    generate = {"samples": _SAMPLES, "max_tokens": 256}
    recipe = {
        "problems": str(options.data / "gsm8k/train.jsonl"),
        "limit": options.problems,
        "policy": {"model": "HuggingFaceTB/SmolLM2-360M-Instruct"},
        "task": {"answer_format": "free"},
    }
    ladder = {"formats": ["choice4", "choice10", "cloze", "hint"], "samples": _SAMPLES}
    run_build(load_recipe({**recipe, "generate": generate, "reformulate": ladder}), options.corpus)
    again = run_build(load_recipe({**recipe, "generate": {**generate, "seed": 1}}), options.corpus)
    with query_result(open_store(options.corpus), again.manifest, _SIGNAL) as result:
        print_table([dict(zip(result.columns, row, strict=True)) for row in result.fetchall()])


if __name__ == "__main__":
    main()
