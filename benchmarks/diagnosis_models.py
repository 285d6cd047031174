"""`rollout` or `judge` with a real model on a sample: accuracy beside the tokens spent."""

import asyncio
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.harness import arguments, print_table
from benchmarks.labelled_steps import Labelled, make_case, mr_gsm8k
from corrigo.pipelines.build import Build, start_build
from corrigo.pipelines.recipe import Recipe
from corrigo.synth.diagnosis.calibration import TRUSTED
from corrigo.synth.diagnosis.locator import WrongAttempt
from corrigo.synth.diagnosis.locators import judge, rollout
from corrigo.synth.diagnosis.settings import DiagnoseSettings
from corrigo.synth.engines.protocol import Completion, Engine, Request, Scores
from corrigo.synth.steps import split_steps
from corrigo.synth.tasks.maths.locate import reference
from corrigo.synth.tasks.maths.locate.slips import slipped
from corrigo.synth.tasks.maths.word_problems import word_problems


@dataclass
class Counted:
    """Counts tokens whether or not they came from the journal, so that a run can be resumed."""

    engine: Engine
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @property
    def model(self) -> str:
        return self.engine.model

    async def complete(self, request: Request) -> Completion:
        completion = await self.engine.complete(request)
        self.prompt_tokens += completion.prompt_tokens
        self.completion_tokens += completion.completion_tokens
        return completion

    async def score(self, request: Request, text: str) -> Scores:
        scores = await self.engine.score(request, text)
        self.prompt_tokens += scores.prompt_tokens
        return scores


def planted_slips() -> Iterator[Labelled]:
    """Easy problems, whose labels are exact because the slip was made by rule."""
    for row in word_problems(200, seed=1):
        question, solution = str(row["question"]), str(row["solution"])
        for steps, step, _ in slipped(question, split_steps(solution), random.Random(question)):
            stripped = [text.strip() for text in steps]
            yield Labelled(make_case(question, str(row["answer"]), solution, stripped), step)
            break


async def measure(build: Build, name: str, rows: list[Labelled]) -> dict[str, object]:
    async with build.kit("diagnose") as kit:
        assert kit.policy and build.recipe.diagnose
        counted = Counted(kit.policy)
        kit = replace(kit, policy=counted, teacher=counted)
        cases: list[WrongAttempt] = [
            replace(row.case, settings=build.recipe.diagnose) for row in rows
        ]
        locate = {"rollout": rollout.locate, "judge": judge.locate}[name]
        findings = await asyncio.gather(*(locate(kit, case) for case in cases))
        free = [await reference.locate(kit, case) for case in cases]
    right = [f for f, row in zip(findings, rows, strict=True) if f and f.step == row.step]
    return {
        "attempts": len(rows),
        "placed": sum(finding is not None for finding in findings),
        "exact": len(right),
        "trusted": sum(f.confidence >= TRUSTED for f in findings if f),
        "trusted and exact": sum(f.confidence >= TRUSTED for f in right),
        "exact by `reference`": sum(f.step == r.step for f, r in zip(free, rows, strict=True) if f),
        "prompt tokens each": round(counted.prompt_tokens / len(rows)),
        "generated tokens each": round(counted.completion_tokens / len(rows)),
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("locator", choices=["rollout", "judge"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--on", choices=["mr_gsm8k", "slips"], default="mr_gsm8k")
    parser.add_argument("--count", type=int, default=16)
    parser.add_argument("--corpus", type=Path, required=True, help="a folder for the journal")
    options = parser.parse_args()
    if options.on == "slips":
        rows = list(planted_slips())
    else:
        rows = [
            row for row in mr_gsm8k(options.data) if row.step is not None and not row.for_tuning
        ]
        random.Random(0).shuffle(rows)
    recipe = Recipe.model_validate(
        {
            "problems": "unused",
            "policy": {"engine": "transformers", "model": options.model},
            "generate": {"max_tokens": 256},
            "diagnose": DiagnoseSettings(rollouts=4),
        }
    )
    with start_build(recipe, options.corpus) as build:
        result = asyncio.run(measure(build, options.locator, rows[: options.count]))
    print_table([{"locator": options.locator, "on": options.on, "model": options.model, **result}])


if __name__ == "__main__":
    main()
