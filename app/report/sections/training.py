"""Training curves and evaluations."""

import json
import math
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from corrigo.report.charts import COLOURS, Chart, drawing, in_percent, label, rate_axis
from corrigo.report.version import Row, Version

_MOST_POINTS = 150
_MOST_LINES = 6
_TRAINED = """
SELECT * EXCLUDE (scores, settings) FROM (
    FROM runs WHERE stage IN ('sft', 'dpo', 'rl') ORDER BY finished DESC, id LIMIT 24
) ORDER BY finished, round, id
"""
_EVALUATED = """
SELECT * EXCLUDE (scores, settings, history), len(scores) AS size, metrics ->> 'against' AS against
FROM (
    FROM runs WHERE stage = 'eval' ORDER BY finished DESC, id LIMIT 24
) ORDER BY problems, finished, round, id
"""
_CURVES = (
    ("SFT loss", "sft", "loss"),
    ("DPO loss", "dpo", "loss"),
    ("RL reward", "rl", "reward"),
    ("RL groups with no signal", "rl", "no_signal"),
)


def gather(version: Version) -> Row | None:
    trained, evaluated = version.rows(_TRAINED), version.rows(_EVALUATED)
    if not trained and not evaluated:
        return None
    for run in (*trained, *evaluated):
        run["metrics"] = _numbers(json.loads(run["metrics"] or "{}"))
        run["name"] = _name(run)
    for run in trained:
        logged = map(_numbers, json.loads(run["history"] or "[]"))
        run["history"] = [entry for entry in logged if "step" in entry]
    charts = [
        _curves(title, [r for r in trained if r["stage"] == stage], key)
        for title, stage, key in _CURVES
    ]
    charts += [_rungs(run) for run in trained if run["stage"] == "rl"][-1:]
    sets = [(name, list(runs)) for name, runs in groupby(evaluated, lambda run: run["problems"])]
    return {
        "trained": trained,
        "names": {run["id"]: run["name"] for run in evaluated},
        "charts": [chart for chart in charts if chart],
        "evaluations": [
            {"problems": name, "runs": runs, "metrics": _columns(runs), "chart": _intervals(runs)}
            for name, runs in sets
        ],
    }


def _numbers(fields: dict[str, Any]) -> dict[str, float]:
    """A diverged run logs NaN, which is left out."""
    return {k: v for k, v in fields.items() if isinstance(v, int | float) and math.isfinite(v)}


def _name(run: Row) -> str:
    stage = run["after"] if run["stage"] == "eval" else run["stage"]
    if stage in (None, "base"):
        return str(stage or run["model"].rstrip("/").rpartition("/")[2])
    place = f"round {run['round']}" if run["round"] is not None else run["version"]
    return ", ".join(filter(None, (stage.upper(), place)))


def _columns(runs: list[Row]) -> list[str]:
    """Each pass@k but the first, which has a column of its own."""
    keys = {key for run in runs for key in run["metrics"]}
    tries = sorted(int(key[5:]) for key in keys if key[:5] == "pass@" and key[5:].isdecimal())
    return [f"pass@{k}" for k in tries if k > 1][-3:]


def _curves(title: str, runs: list[Row], key: str) -> Chart | None:
    lines = [(run, [(e["step"], e[key]) for e in run["history"] if key in e]) for run in runs]
    if not (lines := [(run, points) for run, points in lines if points][-_MOST_LINES:]):
        return None
    chart, names = Chart(title), [run["name"] for run, _ in lines]
    with drawing(chart) as axes:
        for run, points in lines:
            name = run["name"] + f" ({run['id'][:6]})" * (names.count(run["name"]) > 1)
            marker = "o" if len(points) < 20 else None
            axes.plot(*_thinned(points), marker=marker, color=chart.colour(name), clip_on=False)
        _step_axis(axes)
        if key == "no_signal":
            rate_axis(axes)
    return chart


def _rungs(run: Row) -> Chart | None:
    keys = list(dict.fromkeys(k for e in run["history"] for k in e if k.startswith("rung/")))
    keys = keys[: len(COLOURS)]
    entries = [entry for entry in run["history"] if any(entry.get(key) for key in keys)]
    if len(entries) < 2:
        return None
    chart = Chart(f"Share of problems on each rung ({run['name']})")
    steps, *counts = _thinned([[e.get(key, 0) for key in ("step", *keys)] for e in entries])
    with drawing(chart) as axes:
        colours = [chart.colour(key.removeprefix("rung/")) for key in keys]
        axes.stackplot(steps, np.array(counts) / sum(counts), colors=colours, alpha=0.85)
        axes.margins(x=0)
        _step_axis(axes)
        rate_axis(axes)
    return chart


def _thinned(points: list[Any]) -> "np.typing.NDArray[np.float64]":
    """The points' columns. Of a long history, each is the mean of a stretch of steps."""
    stretches = np.array_split(np.array(points, float), min(len(points), _MOST_POINTS))
    return np.array([stretch.mean(axis=0) for stretch in stretches]).T


def _step_axis(axes: Axes) -> None:
    axes.set_xlabel("step")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def _intervals(runs: list[Row]) -> Chart | None:
    if not (runs := [run for run in runs if "pass@1" in run["metrics"]]):
        return None
    chart = Chart("pass@1, with its 95% interval")
    with drawing(chart, height=0.6 + 0.36 * len(runs)) as axes:
        for place, run in enumerate(runs):
            rate = run["metrics"]["pass@1"]
            ends = [run["metrics"].get(f"pass@1_{end}", rate) for end in ("low", "high")]
            axes.plot(ends, [place] * 2, color=COLOURS[0], alpha=0.45, linewidth=4)
            axes.plot(rate, place, "o", color=COLOURS[0], markersize=7)
        axes.set_yticks(range(len(runs)), [label(run["name"], 18) for run in runs])
        axes.set_ylim(len(runs) - 0.5, -0.5)
        in_percent(axes.xaxis)
        axes.grid(False)
        axes.grid(axis="x")
    return chart
