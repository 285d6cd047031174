"""The newest comparison: each arm's gain over rejection sampling, with its interval."""

from itertools import groupby

from corrigo.report.charts import COLOURS, GREY, Chart, drawing, label
from corrigo.report.version import Row, Version

_NEWEST = """
FROM comparisons WHERE comparison = (SELECT arg_max(comparison, finished) FROM comparisons)
ORDER BY split, list_position(['base', 'plain', 'default'], arm), arm
"""
_COLOURS = {"better": COLOURS[2], "worse": COLOURS[5]}


def gather(version: Version) -> Row | None:
    splits = [list(arms) for _, arms in groupby(version.rows(_NEWEST), lambda row: row["split"])]
    return (
        {"splits": [{"arms": arms, "chart": _chart(arms)} for arms in splits]} if splits else None
    )


def _chart(arms: list[Row]) -> Chart:
    arms = [arm for arm in arms if arm["gain"] is not None]
    chart = Chart("Points of pass@1 over plain, with paired 95% intervals")
    with drawing(chart, height=0.7 + 0.36 * len(arms)) as axes:
        axes.axvline(0, color=GREY, linewidth=1)
        for place, arm in enumerate(arms):
            colour = chart.legend.setdefault(arm["outcome"], _COLOURS.get(arm["outcome"], GREY))
            gain, *ends = (100 * arm[key] for key in ("gain", "gain_low", "gain_high"))
            axes.plot(ends, [place] * 2, color=colour, alpha=0.45, linewidth=4)
            axes.plot(gain, place, "o", color=colour, markersize=7)
        axes.set_yticks(range(len(arms)), [label(arm["arm"], 18) for arm in arms])
        axes.set_ylim(len(arms) - 0.5, -0.5)
        axes.grid(False)
        axes.grid(axis="x")
    return chart
