"""Write the problems and the recipe behind `results/maths.csv`, or collect its outcomes.

    python -m benchmarks.maths_comparison prepare --folder F
    corrigo compare F/recipe.yaml --corpus F/corpus
    python -m benchmarks.maths_comparison collect --folder F

Training takes GSM8K's training problems whose references have two steps, since their replies are
short. SVAMP and MAWPS, without repeats, are shuffled and parted into validation and test.
"""

import csv
import json
import random
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

import corrigo
from benchmarks.harness import arguments

RESULTS = Path(__file__).parent / "results" / "maths.csv"
_TRAINING, _VALIDATION, _TEST = 400, (200, 200), (799, 750)
"""Problems. A pair is SVAMP's and MAWPS's."""
_RECIPE = """
problems: train.jsonl
policy: {engine: transformers, model: ibm-granite/granite-4.0-350m, concurrency: 256, cache_gb: 4}
task: {answer_format: free}
screen: {decontaminate: [validation.jsonl, test.jsonl]}
generate: {samples: 4, temperature: 0.7, max_tokens: 320}
diagnose: {locate: [arithmetic, reference]}
correct: {per_problem: 1, tries: 2, rollouts: 2}
select: {validation: 0, per_problem: 2, pairs: 2}
train:
  lora: {rank: 16}
  sft: {per_device_train_batch_size: 2, gradient_accumulation_steps: 4}
  dpo: {per_device_train_batch_size: 1, gradient_accumulation_steps: 8}
evaluate: {problems: test.jsonl}
compare:
  validation: validation.jsonl
  seeds: 1
  arms:
    no_pairs: {train.dpo: null}
"""
_OUTCOMES = """
SELECT arm, seed, score.problem_id, score.successes AS correct
FROM (SELECT *, unnest(scores) AS score FROM runs WHERE stage = 'eval' AND split = 'test')
ORDER BY ALL
"""


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("action", choices=["prepare", "collect"])
    parser.add_argument("--folder", type=Path, required=True)
    args = parser.parse_args()
    if args.action == "prepare":
        prepare(args.data, args.folder)
    else:
        collect(args.folder)


def prepare(data: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    short = [row for row in _lines(data / "gsm8k/train.jsonl") if row["answer"].count("\n") == 2]
    _write(folder / "train.jsonl", short[:_TRAINING])
    svamp = json.loads((data / "svamp/SVAMP.json").read_bytes())
    sets = [
        [(f"{r['Body']} {r['Question']}", r["Answer"]) for r in svamp if r["ID"] != "chal-680"],
        [(r["input"], r["target"]) for r in _lines(data / "mawps/test.jsonl")],
    ]
    validation, test = [], []
    for rows, held, tested in zip(sets, _VALIDATION, _TEST, strict=True):
        # MAWPS cuts its fractions short, so only whole answers are taken.
        whole = [(question, int(gold)) for question, gold in rows if float(gold).is_integer()]
        distinct = [*{re.sub(r"\W", "", row[0].lower()): row for row in whole}.values()]
        random.Random(0).shuffle(distinct)
        validation += distinct[:held]
        test += distinct[held : held + tested]
    for name, rows in (("validation", validation), ("test", test)):
        _write(folder / f"{name}.jsonl", ({"question": q, "answer": a} for q, a in rows))
    (folder / "recipe.yaml").write_text(yaml.safe_dump(yaml.safe_load(_RECIPE), sort_keys=False))


def collect(folder: Path) -> None:
    outcomes = corrigo.open(folder / "corpus").sql(_OUTCOMES)
    RESULTS.parent.mkdir(exist_ok=True)
    with RESULTS.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([outcomes.columns, *outcomes.rows()])


def _lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _write(path: Path, rows: Iterable[object]) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
