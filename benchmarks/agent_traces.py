"""Import FireAct and tau-bench, judge the answers, and check what each export trains on.

A mark is put after all that a tool or a user says. No trained text may hold it, or a reward.
"""

import json
import random
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import corrigo
from benchmarks.harness import arguments, print_table
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage.errors import UserError
from corrigo.storage.history import versions
from corrigo.storage.stores.store import open_store
from corrigo.synth.engines.chat_template import load_tokenizer
from corrigo.train.exports import FORMATS, Options, export

_MARK = " QZXMARK"
_FOREIGN = re.compile(rf"{_MARK.strip()}|Observation:|reward ?=|###STOP###")
_VERDICTS = """
SELECT meta ->> 'em' AS "exact match", verdict, count(*) AS answers FROM attempts
GROUP BY ALL ORDER BY ALL
"""
# The rules were written with the other problems in view.
_HELD_OUT = """
SELECT question, problems.answer AS gold, attempts.answer, verdict
FROM attempts JOIN problems ON problems.id = problem_id
WHERE (attempts.meta ->> 'em') = 'false' AND problem_id >= '8' ORDER BY attempts.id
"""
Row = dict[str, Any]


def _marked(trace: Any) -> Any:
    if isinstance(trace, str):
        return re.sub(r"(?m)^Observation: (?!Episode finished).*", rf"\g<0>{_MARK}", trace)
    asked = next(index for index, message in enumerate(trace) if message["role"] == "user")
    for message in trace[asked + 1 :]:
        if message["role"] != "assistant" and "Episode finished" not in message["content"]:
            message["content"] += _MARK
    return trace


def _build(source: Path, kind: str, folder: Path) -> Path:
    folder.mkdir()
    for path in source.glob("*.json"):
        rows = json.loads(path.read_text())
        for row in rows.values() if isinstance(rows, dict) else rows:
            row["traj"] = _marked(row["traj"])
        (folder / path.name).write_text(json.dumps(rows))
    recipe = {"attempts": str(folder), "task": {"kind": kind}, "correct": {"methods": ["purify"]}}
    run_build(load_recipe(recipe), folder.with_suffix(".corpus"))
    return folder.with_suffix(".corpus")


def _trained(tokenizer: Any) -> dict[str, Callable[[Row], object]]:
    """What each format's trainer puts a loss on."""

    def replies(row: Row) -> object:
        return [m for m in row["messages"] if m["role"] == "assistant" and m.get("weight") != 0]

    def segments(row: Row) -> object:
        return [segment["text"] for segment in row["segments"] if segment["train"]]

    return {
        "trl-sft": lambda row: tokenizer.decode([label for label in row["labels"] if label >= 0]),
        "prompt-completion": lambda row: row["completion"],
        "trl-dpo": lambda row: [row["chosen"], row["rejected"]],
        "stepwise": lambda row: row["completions"],
        "verl-sft": lambda row: [replies(row), segments(row)],
        "sharegpt": lambda row: [
            t for t in row["conversations"] if t["from"] in ("gpt", "function_call")
        ],
        "openai": replies,
        "atif": lambda row: [
            step | {"observation": None}
            for step in row["steps"]
            if step["source"] == "agent" and not step.get("is_copied_context")
        ],
        "hf": segments,
    }


def _exported(path: Path, name: str, tokenizer: str, out: Path) -> list[Row]:
    store = open_store(path)
    options = Options(tokenizer=tokenizer if FORMATS[name].templated else None)
    try:
        export(store, versions.resolve(store, "latest"), name, out, options)
    except UserError as error:
        if "nothing to export" not in str(error):
            raise
        return []
    return [json.loads(line) for line in out.read_bytes().splitlines()]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tokenizer", default="ibm-granite/granite-4.0-350m")
    parser.add_argument("--draw", type=int, default=0, help="show so many that exact match rejects")
    options = parser.parse_args()
    readers, table = _trained(load_tokenizer(options.tokenizer)), []
    with tempfile.TemporaryDirectory() as scratch:
        for source, kind in (("fireact", "qa"), ("tau_bench", "recorded")):
            path = _build(options.data / source, kind, Path(scratch, source))
            corpus = corrigo.open(path)
            if kind == "qa":
                print_table(corpus.sql(_VERDICTS).to_dicts())
            if kind == "qa" and options.draw:
                print_table(random.Random(0).sample(corpus.sql(_HELD_OUT).to_dicts(), options.draw))
            for name, trained in readers.items():
                out = Path(scratch, f"{source}-{name}.jsonl")
                rows = _exported(path, name, options.tokenizer, out)
                faulty = sum(bool(_FOREIGN.search(str(trained(row)))) for row in rows)
                of = corpus.sql(f"SELECT count(*) FROM {FORMATS[name].view}").item()
                counts = {
                    "in the view": of,
                    "exported": len(rows),
                    "train on others' words": faulty,
                }
                table.append({"source": source, "format": name, **counts})
    print_table(table)


if __name__ == "__main__":
    main()
