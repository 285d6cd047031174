"""Locators that ask a real model, beside the rules and a guess, on the same labelled solutions.

A sample is the start of one fixed order, so a smaller one lies within a larger one. Calls are
journaled in --corpus, so a run can be resumed or extended.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import arguments, print_table
from benchmarks.labelled_steps import Labelled, mr_ben, mr_gsm8k
from corrigo.pipelines.build import Build, start_build
from corrigo.pipelines.recipe import Recipe
from corrigo.synth.diagnosis.calibration import TRUSTED
from corrigo.synth.diagnosis.cascade import locators_for
from corrigo.synth.diagnosis.locator import Finding, Locator
from corrigo.synth.diagnosis.trials import Trial, try_out


def half(rows: Iterable[Labelled], *, tuning: bool) -> list[Labelled]:
    """Those that a build would diagnose: a step is marked wrong, and so is the answer."""
    wrong = (r for r in rows if r.step is not None and r.case.attempt.answer != r.case.gold)
    chosen = (r for r in wrong if r.case.attempt.answer and r.for_tuning == tuning)
    return sorted(chosen, key=lambda row: row.case.attempt.id)


def summary(trials: Sequence[Trial], rows: Sequence[Labelled]) -> dict[str, object]:
    found = [(t.finding, row.step) for t, row in zip(trials, rows, strict=True) if t.finding]
    trusted = [finding.step == step for finding, step in found if finding.confidence >= TRUSTED]
    return {
        "solutions": len(rows),
        "placed": len(found),
        "exact": sum(finding.step == step for finding, step in found),
        "trusted": len(trusted),
        "trusted and exact": sum(trusted),
        "prompt tokens each": round(sum(t.prompt_tokens for t in trials) / len(rows)),
        "generated tokens each": round(sum(t.completion_tokens for t in trials) / len(rows)),
    }


async def measure(build: Build, locator: Locator, rows: list[Labelled], width: int) -> list[Trial]:
    assert build.recipe.diagnose is not None
    cases = [replace(row.case, settings=build.recipe.diagnose) for row in rows]
    trials: list[Trial] = []
    async with build.kit("diagnose") as kit:
        for start in range(0, len(cases), width):
            batch = cases[start : start + width]
            trials += await asyncio.gather(*(try_out(kit, locator, case) for case in batch))
    return trials


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("locators", nargs="+", choices=["likelihood", "judge", "rollout"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--count", type=int, default=20, help="solutions of each set")
    parser.add_argument("--tuning", action="store_true", help="take the tuning halves")
    parser.add_argument("--width", type=int, default=20, help="solutions at a time")
    parser.add_argument("--corpus", type=Path, required=True, help="a folder for the journal")
    options = parser.parse_args()
    model = {"engine": "transformers", "model": options.model, "dtype": options.dtype}
    model["cache_gb"] = 2
    diagnose = {"locate": ["arithmetic", "reference", *options.locators], "votes": 1}
    recipe = Recipe.model_validate(
        {"problems": "unused", "policy": model, "teacher": model, "diagnose": diagnose}
    )
    assert recipe.diagnose is not None
    table = []
    with start_build(recipe, options.corpus) as build:
        for name, read in {"Mr-Ben": mr_ben, "MR-GSM8K": mr_gsm8k}.items():
            labelled = list(read(options.data))
            rows = half(labelled, tuning=options.tuning)[: options.count]
            steps = Counter(row.step or 0 for row in half(labelled, tuning=True))
            [(commonest, _)] = steps.most_common(1)
            guess = Trial(Finding(step=commonest, confidence=0, explanation=""), 0, 0)
            results = {f"always step {commonest + 1}": [guess] * len(rows)}
            for locator in locators_for(recipe.diagnose, build.verifier.kind):
                results[locator.name] = asyncio.run(measure(build, locator, rows, options.width))
            table += [{"set": name, "locator": n, **summary(t, rows)} for n, t in results.items()]
    print_table(table)


if __name__ == "__main__":
    main()
