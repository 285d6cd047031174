"""Build on solutions whose first wrong step people have labelled, and count the guesses."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import corrigo
from benchmarks.harness import arguments, print_table
from benchmarks.labelled_steps import Labelled, mr_ben, mr_gsm8k
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build

_FINDINGS = """
SELECT line, trusted, first_error_step FROM attempts LEFT JOIN diagnoses ON attempt_id = id
WHERE verdict = 'wrong'
"""
_ROWS = """
SELECT line, family, segments FROM sft JOIN attempts ON attempts.id = attempt_id
"""


def build(rows: Sequence[Labelled], folder: Path, render: str) -> corrigo.Corpus:
    lines = (
        {
            "question": row.case.question,
            "answer": row.case.gold,
            "solution": row.case.reference,
            "response": row.case.attempt.response,
            "steps": row.case.steps,
        }
        for row in rows
    )
    (folder / "attempts.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    recipe = {
        "attempts": str(folder / "attempts.jsonl"),
        "diagnose": {},
        "correct": {},
        "select": {"render": render},
    }
    run_build(load_recipe(recipe), folder / "corpus")
    return corrigo.open(folder / "corpus")


def trains_the_wrong_step(row: Labelled, segments: Sequence[dict[str, Any]]) -> bool:
    """Whether a segment with a loss holds the labelled step, or a part of it."""
    if row.step is None:
        return False
    step, before = row.case.steps[row.step].strip(), row.case.attempt.before(row.step)
    return any(
        f"{step}\n" in f"{s['text']}\n"
        or (s["kind"] == "prefix" and len(s["text"].rstrip()) > len(before))
        for s in segments
        if s["train"]
    )


def _of(part: int, whole: int) -> str:
    return f"{part} of {whole}" + (f" ({part / whole:.1%})" if whole else "")


def measure(name: str, rows: Sequence[Labelled]) -> dict[str, object]:
    result: dict[str, object] = {"set": name}
    with tempfile.TemporaryDirectory() as folder:
        for render in ("path", "reflection"):
            corpus = build(rows, Path(folder), render)
            if render == "path":
                wrong = corpus.sql(_FINDINGS).rows()
                hits = [step == rows[line - 1].step for line, trusted, step in wrong if trusted]
                result["trusted"] = _of(len(hits), len(wrong))
                result["of those, the labelled step"] = _of(sum(hits), len(hits))
            examples = corpus.sql(_ROWS).rows()
            for plain in (True, False) if render == "path" else (False,):
                losses = [
                    trains_the_wrong_step(rows[line - 1], segments)
                    for line, family, segments in examples
                    if (family == "plain") == plain
                ]
                kind = "right answers" if plain else f"{render}s"
                result[f"{kind} with a loss on it"] = _of(sum(losses), len(losses))
    return result


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tuning", action="store_true", help="take the tuning halves")
    options = parser.parse_args()
    sets = {"MR-GSM8K": mr_gsm8k(options.data), "Mr-Ben": mr_ben(options.data)}
    print_table(
        [
            measure(name, [row for row in rows if row.for_tuning == options.tuning])
            for name, rows in sets.items()
        ]
    )


if __name__ == "__main__":
    main()
