"""What the published comparisons share: their problems, and how their outcomes are collected.

Training takes GSM8K's training problems whose references have two steps, since their replies are
short. SVAMP and MAWPS, without repeats, are shuffled and parted into validation and test.
"""

import csv
import json
import random
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

import corrigo
from benchmarks.harness import arguments

_OUTCOMES = """
SELECT arm, seed, score.problem_id, score.successes AS correct
FROM (SELECT *, unnest(scores) AS score FROM runs WHERE stage = 'eval' AND split = 'test')
ORDER BY ALL
"""


@dataclass(frozen=True)
class Experiment:
    name: str
    recipe: str
    training: int
    validation: tuple[int, int]
    test: tuple[int, int]
    """Problems. A pair is SVAMP's and MAWPS's."""

    def main(self, description: str | None) -> None:
        parser = arguments(description)
        parser.add_argument("action", choices=["prepare", "collect"])
        parser.add_argument("--folder", type=Path, required=True)
        results = Path(__file__).parent / "results" / f"{self.name}.csv"
        parser.add_argument("--out", type=Path, default=results, help="where the outcomes go")
        args = parser.parse_args()
        if args.action == "prepare":
            self.prepare(args.data, args.folder)
        else:
            collect(args.folder, args.out)

    def prepare(self, data: Path, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        short = [
            row for row in _lines(data / "gsm8k/train.jsonl") if row["answer"].count("\n") == 2
        ]
        _write(folder / "train.jsonl", short[: self.training])
        svamp = json.loads((data / "svamp/SVAMP.json").read_bytes())
        sets = [
            [(f"{r['Body']} {r['Question']}", r["Answer"]) for r in svamp if r["ID"] != "chal-680"],
            [(r["input"], r["target"]) for r in _lines(data / "mawps/test.jsonl")],
        ]
        validation, test = [], []
        for rows, held, tested in zip(sets, self.validation, self.test, strict=True):
            # MAWPS cuts its fractions short, so only whole answers are taken.
            whole = [(question, int(gold)) for question, gold in rows if float(gold).is_integer()]
            distinct = [*{re.sub(r"\W", "", row[0].lower()): row for row in whole}.values()]
            random.Random(0).shuffle(distinct)
            validation += distinct[:held]
            test += distinct[held : held + tested]
        for name, rows in (("validation", validation), ("test", test)):
            _write(folder / f"{name}.jsonl", ({"question": q, "answer": a} for q, a in rows))
        (folder / "recipe.yaml").write_text(
            yaml.safe_dump(yaml.safe_load(self.recipe), sort_keys=False)
        )


def collect(folder: Path, results: Path) -> None:
    outcomes = corrigo.open(folder / "corpus").sql(_OUTCOMES)
    results.parent.mkdir(exist_ok=True)
    with results.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([outcomes.columns, *outcomes.rows()])


def _lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _write(path: Path, rows: Iterable[object]) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
