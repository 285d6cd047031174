"""Does the data help? SmolLM2-360M after SFT on Corrigo's corpus, against three other arms.

(a) the base model; SFT on (b) its own correct samples, (c) the corpus and (d) the references.
(b) and (c) get equal generated tokens, and all trained arms equal trained tokens. Each arm's
learning rate is chosen on the validation split, and only that model sees SVAMP. Everything is kept
under `--folder`, so a run that is cut short goes on where it was. Once the corpus is built,
`--arms` lets several processes share the work.
"""

import json
import random
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, cycle
from math import ceil
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import arguments, print_table
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.pipelines.training.checkpoints import engine_for
from corrigo.pipelines.training.evaluation import Evaluator
from corrigo.pipelines.training.problem_sets import problem_set
from corrigo.storage.draft import Draft, Row
from corrigo.storage.history import versions
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.stores.store import open_store
from corrigo.terminal.progress import TerminalProgress
from corrigo.terminal.run_summary import gain, rate
from corrigo.train import metrics
from corrigo.train.exports.formats.format import Kept
from corrigo.train.exports.formats.tokenized import TRL_SFT
from corrigo.train.exports.target import Target
from corrigo.train.fitting.job import Job
from corrigo.train.fitting.launch import launch
from corrigo.train.masks import IGNORED
from corrigo.train.settings import TrainSettings

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_GENERATED = """
SELECT (SELECT sum(completion_tokens) FROM attempts)
     + (SELECT coalesce(sum(generated_tokens), 0) FROM method_yield)
"""
# Sample after sample over all problems, until the budget is spent.
_OWN = """
SELECT DISTINCT ON (problem_id, response) id, problem_id, prompt, response AS text FROM (
    SELECT *, sum(completion_tokens) OVER (ORDER BY sample_index, id) AS spent FROM attempts
)
WHERE spent <= $budget AND verdict = 'correct'
  AND problem_id IN (SELECT problem_id FROM placements WHERE split = 'train')
ORDER BY id
"""
_REFERENCES = r"""
SELECT id, id AS problem_id, question AS prompt,
    replace(regexp_replace(reference, '<<[^>]*>>', '', 'g'), '#### ', 'The answer is ') AS text
FROM problems JOIN placements ON problem_id = id WHERE split = 'train' ORDER BY id
"""
_ARMS = ("base", "own", "corpus", "references")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--problems", type=int, default=400, help="half generated, half GSM8K")
    parser.add_argument("--tokens", type=int, default=60_000, help="trained tokens for each arm")
    parser.add_argument("--rates", type=float, nargs="+", default=[1e-4, 4e-4])
    parser.add_argument("--test", type=int, default=1000, help="SVAMP problems")
    parser.add_argument("--dtype", default="auto", help="of the engine, for all sampling")
    parser.add_argument("--arms", nargs="+", choices=_ARMS, default=_ARMS)
    args = parser.parse_args()
    svamp, folder = str(args.data / "svamp/SVAMP.json"), args.folder.absolute()
    fields: dict[str, Any] = {
        "problems": [
            {"generator": "word_problems", "count": args.problems // 2},
            str(args.data / "gsm8k/train.jsonl"),
        ],
        "limit": args.problems,
        "policy": {"model": MODEL, "dtype": args.dtype},
        "task": {"answer_format": "free"},
        "screen": {"decontaminate": [svamp]},
        "generate": {"samples": 4, "max_tokens": 256},
        "diagnose": {},
        # Steps that this model proposes seldom hold, and are dear to test.
        "correct": {
            "methods": ["reflection", "rollback"],
            "per_problem": 1,
            "tries": 2,
            "rollouts": 2,
        },
        "select": {"validation": 0.15},
        "evaluate": {"samples": 2, "branching": 0},
    }
    corpus, progress = str(folder / "corpus"), TerminalProgress()
    store = open_store(corpus)
    if "corrected" not in versions.tags(store):
        run_build(load_recipe(fields | {"tag": "corrected"}), corpus, progress)
    built = Draft(store, manifest := versions.resolve(store, "corrected"))
    budget = built.value(_GENERATED)
    arms: dict[str, Callable[[], Iterable[Row]]] = {
        "own": lambda: map(_as_example, _sampled(fields, corpus, budget).rows(_OWN, budget=budget)),
        "corpus": lambda: built.rows("FROM sft WHERE split = 'train' ORDER BY id"),
        "references": lambda: map(_as_example, built.rows(_REFERENCES)),
    }

    recipe = load_recipe(fields)
    validation = _evaluator(recipe, corpus, manifest)
    evaluate = fields["evaluate"] | {"problems": svamp, "limit": args.test}
    test = _evaluator(load_recipe(fields | {"evaluate": evaluate}), corpus, manifest)
    runs, table = {}, []
    for name in args.arms:
        examples, models = [], [(MODEL, 0.0)]
        if name in arms:
            examples = list(arms[name]())
            rows = pa.Table.from_pylist(list(_equal_share(examples, manifest, args.tokens)))
            models = [(_fit(folder / f"{name}-{r}", rows, r, recipe), r) for r in args.rates]
        if len(models) > 1:
            models.sort(key=lambda m: -_pass_rate(validation, m[0]))
        model, learning_rate = models[0]
        runs[name] = test.evaluate(engine_for(recipe, model))
        measured = json.loads(runs[name].metrics)
        table.append(
            {"arm": name, "examples": len(examples), "learning rate": f"{learning_rate:g}"}
            | {metric: rate(measured, metric) for metric in ("pass@1", "reflection")}
        )
    print(f"{budget:,} generated tokens for own and corpus; {args.tokens:,} trained tokens each")
    print_table(table)
    scores = {name: run.scores or () for name, run in runs.items()}
    if pairs := list(combinations(scores, 2)):
        print_table(
            [
                {"arm": b, "against": a, "pass@1": gain(metrics.compare(scores[a], scores[b]))}
                for a, b in pairs
            ]
        )


def _sampled(fields: dict[str, Any], corpus: str, budget: int) -> Draft:
    """A version whose attempts alone have cost the budget."""
    store = open_store(corpus)
    sampled = Draft(store, versions.latest(store))
    while (spent := sampled.value("SELECT sum(completion_tokens) FROM attempts")) < budget:
        samples = ceil(sampled.value("SELECT max(sample_index) + 1 FROM attempts") * budget / spent)
        more = {"generate": fields["generate"] | {"samples": samples}, "correct": None}
        outcome = run_build(load_recipe(fields | more), corpus, TerminalProgress())
        sampled = Draft(store, outcome.manifest)
    return sampled


def _as_example(row: Row) -> Row:
    segments = [{"text": row["text"], "role": "assistant", "train": True}]
    return row | {"system": None, "segments": segments, "finished": True, "method": "plain"}


def _equal_share(examples: list[Row], manifest: Manifest, tokens: int) -> Iterator[Row]:
    """Shuffled examples, repeated if need be, until they hold so many trained tokens."""
    target = Target(manifest, None)
    converted = (TRL_SFT.convert(example, target) for example in examples)
    rows = [outcome.row for outcome in converted if isinstance(outcome, Kept)]
    if not rows:
        raise SystemExit("An arm has no examples. Raise --problems.")
    random.Random(0).shuffle(rows)
    for row in cycle(rows):
        yield row
        tokens -= sum(label != IGNORED for label in row["labels"])
        if tokens <= 0:
            return


def _fit(folder: Path, rows: pa.Table, learning_rate: float, recipe: Recipe) -> str:
    sft = {"learning_rate": learning_rate, "per_device_train_batch_size": 1}
    sft |= {"gradient_accumulation_steps": 4}
    job = Job.model_validate(
        {"stage": "sft", "folder": folder, "model": MODEL, "lora": {}, "sft": sft}
        | {"task": recipe.task}
    )
    if not job.weights.is_dir():
        folder.mkdir(exist_ok=True)
        pq.write_table(rows, job.data)
        launch(job, TrainSettings(), lambda step, total: None)
    return str(job.weights)


def _evaluator(recipe: Recipe, corpus: str, manifest: Manifest) -> Evaluator:
    progress = TerminalProgress()
    tested = problem_set(recipe, open_store(corpus), manifest, progress)
    return Evaluator(
        recipe=recipe, corpus=corpus, version=manifest.name, tested=tested, progress=progress
    )


def _pass_rate(evaluator: Evaluator, model: str) -> float:
    run = evaluator.evaluate(engine_for(evaluator.recipe, model))
    return float(json.loads(run.metrics)["pass@1"])


if __name__ == "__main__":
    main()
