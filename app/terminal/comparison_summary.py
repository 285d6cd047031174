"""Say what a comparison found, or what it would take."""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from corrigo.pipelines.comparison.results import detectable_gain
from corrigo.pipelines.comparison.settings import BASE, PLAIN
from corrigo.storage.records.training import Run
from corrigo.terminal.run_summary import gain, print_tool_use
from corrigo.terminal.tables import print_table
from corrigo.terminal.text import console, printable

if TYPE_CHECKING:
    from corrigo.pipelines.comparison.estimate import Plan

Result = Mapping[str, Any]


def print_plan(plan: "Plan") -> None:
    out = console()
    out.print("\nDry run. No model was asked, and the tokens are rough.", style="bold")
    print_table(["arm", "generated tokens"], [(arm, f"{n:,}") for arm, n in plan.tokens.items()])
    out.print("Arms share their calls, so together they take fewer than the sum.")
    out.print(
        f"Then {plan.trainings:,} models are trained. They and the base give {plan.replies:,} "
        f"replies, of about {plan.reply_tokens:,} tokens in all, to {plan.validation:,} "
        f"validation and {plan.test:,} test problems."
    )
    if plan.test:
        out.print(_power(plan.test))


def print_comparison(runs: Sequence[Run]) -> None:
    out = console()
    for split, group in groupby(runs, lambda run: run.split):
        each = list(group)
        results = {run.arm or "": json.loads(run.metrics) for run in each}
        size, seeds = results[PLAIN]["problems"], results[PLAIN]["seeds"]
        out.print(
            printable(
                f"\nOn {split}: {size:,} problems ({each[0].problems}), {seeds} "
                f"seed{'s' * (seeds > 1)}. In brackets, 95% intervals."
            ),
            style="bold",
        )
        print_table(
            ["arm", "pass@1", "over plain", "gained, lost", "of those the base fails"],
            [_accuracy(arm, result) for arm, result in results.items()],
        )
        print_table(
            ["arm", "reply tokens", "cut off", "no answer", "generated", "trained", "cost"],
            [_costs(arm, result) for arm, result in results.items()],
        )
        print_tool_use("arm", list(results.items()))
        for run in each:
            if run.settings != "{}":
                out.print(printable(f"{run.arm}: {run.settings}"))
    if split == "test":
        out.print(printable(f"\n{verdict(results)}"), style="bold")
    else:
        out.print("\nThe test was not run. A lead on validation may be luck.", style="bold")


def verdict(results: Mapping[str, Result]) -> str:
    rivals = {arm: r["over_plain"] for arm, r in results.items() if arm not in (BASE, PLAIN)}
    leader = max(rivals, key=lambda arm: rivals[arm]["gain"])
    margin, best = gain(rivals[leader]), leader
    if rivals[leader]["outcome"] == "better":
        text = f"`{leader}` is best: {margin} over `plain`."
    elif all(rival["outcome"] == "worse" for rival in rivals.values()):
        text, best = f"`plain` is best: `{leader}` is at {margin} from it.", PLAIN
    else:
        power = _power(results[PLAIN]["problems"])
        text = f"Between `{leader}` and `plain`, no difference shown: {margin}. {power}"
    over_base = results[best]["over_base"]
    return f"{text}\n`{best}` against the base model: {gain(over_base)}, {over_base['outcome']}."


def _power(problems: int) -> str:
    points = min(100 * detectable_gain(problems), 100)
    return f"A test of {problems:,} problems can detect a gain of about {points:.1f} points."


def _accuracy(arm: str, result: Result) -> list[str]:
    cells = [arm, f"{result['pass@1']:.1%}"]
    if (paired := result.get("over_plain")) is None:
        return [*cells, "", "", ""]
    mean, low, high = (100 * paired[key] for key in ("gain", "gain_low", "gain_high"))
    counts = [
        f"{len(found.get('gained', ())):,}, {len(found.get('lost', ())):,}"
        for found in (paired, result["over_plain_on_unsolved"])
    ]
    return [*cells, f"{mean:+.1f} ({low:+.1f} to {high:+.1f})", *counts]


def _costs(arm: str, result: Result) -> list[str]:
    spent = {"generated_tokens": ",", "trained_tokens": ",", "cost": ",.2f"}
    return [
        arm,
        f"{result['mean_tokens']:,.0f}",
        *(f"{result[key]:.1%}" for key in ("truncated", "no_answer")),
        *("" if result.get(key) is None else f"{result[key]:{how}}" for key, how in spent.items()),
    ]
