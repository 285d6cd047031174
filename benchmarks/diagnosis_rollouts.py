"""`rollout` against bisection, on a policy that replays the success curves of real long thoughts.

The curves are those that Thought Anchors (Bogdan et al.) measured after each sentence of ten wrong
traces. A finding is right if success falls by 20 points or more across its sentence.
"""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import replace
from math import comb
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.harness import arguments, print_table
from benchmarks.labelled_steps import make_case, read_lines
from corrigo.pipelines.build import start_build
from corrigo.pipelines.recipe import Recipe
from corrigo.synth.diagnosis.calibration import TRUSTED
from corrigo.synth.diagnosis.locators import rollout
from corrigo.synth.diagnosis.settings import DiagnoseSettings
from corrigo.synth.engines.protocol import Completion, Finish, Identity, Request, Scores
from corrigo.synth.kit import Kit

Result = tuple[int | None, bool, int]
"""The step, whether it is trusted, and the rollouts spent."""


class Replay:
    """Succeeds from a prefix as often as the measured model did. A step is a line."""

    model = "replay"

    def __init__(self, curve: Sequence[float], seed: str) -> None:
        self._curve, self._random, self.calls = curve, random.Random(seed), 0

    def succeeds(self, kept: int) -> bool:
        self.calls += 1
        return self._random.random() < self._curve[kept]

    async def complete(self, request: Request) -> Completion:
        text = f"\\boxed{{{int(self.succeeds(len(request.prefix.split())))}}}"
        return Completion(text=text, finish=Finish.STOP, prompt_tokens=0, completion_tokens=0)

    async def score(self, request: Request, text: str) -> Scores:
        raise NotImplementedError


def bisection(policy: Replay, steps: int, rollouts: int) -> Result:
    """The baseline. A fall that passes Fisher's exact test is tested again, and then trusted."""

    def successes(kept: int) -> int:
        return sum(policy.succeeds(kept) for _ in range(rollouts)) if kept < steps else 0

    def is_a_fall(before: int, after: int) -> bool:
        total = before + after
        ways = sum(comb(rollouts, n) * comb(rollouts, total - n) for n in range(before, total + 1))
        return ways / comb(2 * rollouts, total) <= 0.05

    good, bad, before, after = 0, steps, successes(0), 0
    while bad - good > 1:
        middle = (good + bad) // 2
        if (found := successes(middle)) > before / 4:
            good, before = middle, found
        else:
            bad, after = middle, found
    trusted = is_a_fall(before, after) and is_a_fall(successes(good), successes(bad))
    return good if before else None, trusted, policy.calls


async def posterior(kit: Kit, policy: Replay, steps: int, rollouts: int) -> Result:
    case = make_case("?", "1", None, ["So."] * steps)
    case = replace(case, settings=DiagnoseSettings(rollouts=rollouts))
    identity = Identity(revision=None, fingerprint=policy.model)
    found = await rollout.locate(replace(kit, policy=policy, policy_identity=identity), case)
    if found is None:
        return None, False, policy.calls
    return found.step, found.confidence >= TRUSTED, policy.calls


def summary(results: Sequence[Result], curves: Sequence[Sequence[float]]) -> dict[str, object]:
    right = [
        step is not None and round(curve[step] - curve[step + 1], 6) >= 0.2
        for (step, _, _), curve in zip(results, curves, strict=True)
    ]
    trusted = [hit for hit, (_, sure, _) in zip(right, results, strict=True) if sure]
    return {
        "rollouts each": round(fmean(spent for _, _, spent in results)),
        "falls found, of 10": round(10 * fmean(right), 1),
        "trusted": f"{len(trusted)} of {len(results)}",
        "right among those": sum(trusted),
    }


async def measure(
    kit: Kit, curves: list[list[float]], seeds: range, rollouts: int
) -> list[dict[str, object]]:
    runs = [(curve, f"{seed} {index}") for seed in seeds for index, curve in enumerate(curves)]
    results = {
        "bisection": [bisection(Replay(c, seed), len(c) - 1, rollouts) for c, seed in runs],
        "rollout": [await posterior(kit, Replay(c, s), len(c) - 1, rollouts) for c, s in runs],
    }
    replayed = [curve for curve, _ in runs]
    return [
        {"`rollouts`": rollouts, "search": n, **summary(r, replayed)} for n, r in results.items()
    ]


async def run(curves: list[list[float]], seeds: range, budgets: list[int]) -> None:
    recipe = Recipe.model_validate({"problems": "unused"})
    with TemporaryDirectory() as folder, start_build(recipe, folder) as build:
        async with build.kit("diagnose") as kit:
            print_table([row for n in budgets for row in await measure(kit, curves, seeds, n)])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--rollouts", type=int, nargs="+", default=[8, 32])
    options = parser.parse_args()
    traces = read_lines(options.data / "thought_anchors/r1_distill_llama_8b.jsonl")
    wrong = (trace["sentences"] for trace in traces if not trace["is_correct"])
    curves = [[*(sentence["accuracy"] for sentence in trace), 0] for trace in wrong]
    asyncio.run(run(curves, range(options.seeds), options.rollouts))


if __name__ == "__main__":
    main()
