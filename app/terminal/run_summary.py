"""Say what training and evaluation found."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from corrigo.storage.records.training import Run
from corrigo.terminal.tables import print_table
from corrigo.terminal.text import console, printable

_SHOWN_IDS = 5
_TOOL_USE = {
    "called": "replies that call",
    "failed_calls": "calls that fail",
    "stumbled": "replies with a failure",
    "recovered": "of those, correct",
}


def print_evaluations(runs: Sequence[Run], names: Sequence[str]) -> None:
    """A column for each evaluation. Brackets hold 95% intervals."""
    if not runs:
        return
    measured = [json.loads(run.metrics) for run in runs]
    first, out = measured[0], console()
    out.print(
        f"\n{first['problems']:,} problems ({printable(runs[0].problems or '')}), "
        f"{first['samples']} samples each. In brackets, 95% intervals.",
        style="bold",
    )
    rates = [key for key in first if f"{key}_low" in first and key != "gain"]
    rows = [[key.replace("_", "-"), *(rate(m, key) for m in measured)] for key in rates]
    rows += [["truncated", *(f"{m['truncated']:.1%}" for m in measured)]]
    rows += [["undecided", *(f"{m['undecided']:.1%}" for m in measured)]]
    for key in ("mean_tokens", "branching_factor"):
        if any(key in m for m in measured):
            values = (f"{m[key]:.1f}" if key in m else "" for m in measured)
            rows.append([key.replace("_", " "), *values])
    print_table(["", *names], rows)
    print_tool_use("", list(zip(names, measured, strict=True)))
    for name, m in zip(names, measured, strict=True):
        if "gain" in m:
            out.print(printable(f"{name} against {names[0]}: {gain(m)}"))
            for key in ("gained", "lost"):
                more = f" and {len(m[key]) - _SHOWN_IDS:,} more" * (len(m[key]) > _SHOWN_IDS)
                out.print(f"  {len(m[key]):,} {key} {' '.join(m[key][:_SHOWN_IDS])}{more}".rstrip())


def print_tool_use(heading: str, measured: Sequence[tuple[object, Mapping[str, Any]]]) -> None:
    """A row for each model that had tools."""
    rows = [
        [name, f"{m['calls']:.2f}", *(f"{m[key]:.1%}" if key in m else "" for key in _TOOL_USE)]
        for name, m in measured
        if "calls" in m
    ]
    if rows:
        print_table([heading, "calls a reply", *_TOOL_USE.values()], rows)


def print_training(runs: Sequence[Run]) -> None:
    out = console()
    for run in runs:
        m = json.loads(run.metrics)
        facts = [f"{m['rows']:,} rows", f"{m['steps']:,} steps"]
        if run.stage == "rl":
            facts += [f"reward {m['reward']:.2f}"] if "reward" in m else []
            facts += [f"{m['no_signal']:.0%} of groups with no signal"] if "no_signal" in m else []
            facts += [f"{count:,} on {name}" for name, count in m["rungs"].items() if count]
        elif "loss" in m:
            facts.append(f"loss {m['loss']:.3f}")
        out.print(f"\n{run.stage} on {run.version}: {', '.join(facts)}", style="bold")
        out.print(f"  {printable(run.checkpoint or '')}", soft_wrap=True)
        print_tool_use("", [("last steps", m)])


def rate(metrics: Mapping[str, Any], key: str) -> str:
    return f"{metrics[key]:.1%} ({metrics[f'{key}_low']:.1%} to {metrics[f'{key}_high']:.1%})"


def gain(metrics: Mapping[str, Any]) -> str:
    mean, low, high = (100 * metrics[key] for key in ("gain", "gain_low", "gain_high"))
    return f"{mean:+.1f} points of pass@1 ({low:+.1f} to {high:+.1f})"
