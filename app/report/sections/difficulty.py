"""How often each model solves a problem: the histogram of pass rates, and pass@k."""

import math
from collections import Counter

from matplotlib.ticker import MaxNLocator

from corrigo.report.charts import Chart, drawing, rate_axis
from corrigo.report.version import Row, Version

_MOST_DRAWN = 4
_BANDS = ("0", "≤20", "≤40", "≤60", "≤80", "<100", "100")

_SAMPLERS = """
SELECT
    model, revision, sampling, count(*) AS problems, sum(samples)::BIGINT AS samples,
    avg(pass_rate) AS pass_rate, count(*) FILTER (successes = 0) AS never,
    count(*) FILTER (successes = samples) AS always, count(*) OVER () AS samplers
FROM difficulty GROUP BY model, revision, sampling
ORDER BY sum(samples) DESC, model, revision, sampling LIMIT 12
"""
_OF_SAMPLER = "(model, revision, sampling) IS NOT DISTINCT FROM ($model, $revision, $sampling)"
_OUTCOMES = f"""
SELECT samples, successes, count(*) AS problems FROM difficulty WHERE {_OF_SAMPLER} GROUP BY ALL
"""
# A k that only some problems reach would be measured on other problems than the rest of its line.
_PASS_AT_K = f"""
SELECT k, pass_at_k FROM pass_at_k WHERE {_OF_SAMPLER}
QUALIFY problems >= 0.95 * max(problems) OVER () ORDER BY k
"""


def gather(version: Version) -> Row | None:
    samplers = version.rows(_SAMPLERS)
    if not samplers:
        return None
    _name(samplers)
    keys = {
        sampler["name"]: {key: sampler[key] for key in ("model", "revision", "sampling")}
        for sampler in samplers[:_MOST_DRAWN]
    }
    charts = [_histogram({name: version.rows(_OUTCOMES, **key) for name, key in keys.items()})]
    curves = {name: version.rows(_PASS_AT_K, **key) for name, key in keys.items()}
    if any(len(curve) > 1 for curve in curves.values()):
        charts.append(_pass_at_k(curves))
    return {"samplers": samplers, "charts": charts}


def _name(samplers: list[Row]) -> None:
    """A model's name, with as much of its revision and sampling as tells it from the others."""
    for sampler in samplers:
        sampler["name"] = sampler["model"]
    for key in ("revision", "sampling"):
        for name in {sampler["name"] for sampler in samplers}:
            alike = [sampler for sampler in samplers if sampler["name"] == name]
            values = {sampler[key] or "none" for sampler in alike}
            length = 8 if len({value[:8] for value in values}) == len(values) else None
            for sampler in alike if len(values) > 1 else ():
                sampler["name"] += f", {key} {(sampler[key] or 'none')[:length]}"


def _histogram(outcomes: dict[str, list[Row]]) -> Chart:
    sizes = {row["samples"] for rows in outcomes.values() for row in rows}
    exact = len(sizes) == 1 and max(sizes) <= 16
    ticks = [str(count) for count in range(max(sizes) + 1)] if exact else _BANDS
    chart, width = Chart("Problems by pass rate"), 0.8 / len(outcomes)
    with drawing(chart) as axes:
        for place, (name, rows) in enumerate(outcomes.items()):
            heights = Counter[int]()
            for row in rows:
                heights[row["successes"] if exact else _band(row["successes"], row["samples"])] += (
                    row["problems"]
                )
            bins = sorted(heights)
            middles = [at - 0.4 + (place + 0.5) * width for at in bins]
            axes.bar(middles, [heights[at] for at in bins], width, color=chart.colour(name))
        axes.set_xticks(range(len(ticks)), ticks)
        axes.set_xlim(-0.6, len(ticks) - 0.4)
        axes.set_xlabel(f"correct samples of {max(sizes)}" if exact else "pass rate, %")
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter("{x:,.0f}")
    return chart


def _band(successes: int, samples: int) -> int:
    """Never and always have bars of their own, since neither gives RL a signal."""
    return len(_BANDS) - 1 if successes == samples else math.ceil(5 * successes / samples)


def _pass_at_k(curves: dict[str, list[Row]]) -> Chart:
    chart = Chart("Solved within k tries (pass@k)")
    with drawing(chart) as axes:
        for name, rows in curves.items():
            places, rates = [math.log2(row["k"]) for row in rows], [r["pass_at_k"] for r in rows]
            axes.plot(places, rates, marker="o", color=chart.colour(name), clip_on=False)
        steps = range(max(map(len, curves.values())))
        axes.set_xticks(steps, [str(2**step) for step in steps])
        axes.set_xlabel("k")
        rate_axis(axes)
    return chart
