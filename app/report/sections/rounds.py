"""A loop, round by round: its pass rate, and the problems that each round gained and lost."""

from itertools import groupby

from matplotlib.ticker import MaxNLocator

from corrigo.report.charts import COLOURS, Chart, drawing, in_percent
from corrigo.report.version import Row, Version

_MOST_LOOPS = 3
_ROUNDS = f"""
WITH newest AS (
    SELECT loop, max(finished) AS finished FROM runs WHERE loop IS NOT NULL
    GROUP BY loop ORDER BY 2 DESC, loop LIMIT {_MOST_LOOPS}
)
FROM rounds JOIN newest USING (loop) ORDER BY finished DESC, loop, round
"""


def gather(version: Version) -> Row | None:
    loops = [list(rounds) for _, rounds in groupby(version.rows(_ROUNDS), lambda row: row["loop"])]
    if not loops:
        return None
    return {"loops": [{"rounds": rounds, "chart": _chart(rounds)} for rounds in loops]}


def _chart(rounds: list[Row]) -> Chart | None:
    keys = ("round", "pass_rate", "pass_low", "pass_high")
    rounds = [row for row in rounds if all(row[key] is not None for key in keys)]
    if len(rounds) < 2:
        return None
    chart = Chart("pass@1 by round, with its 95% interval")
    numbers, rates, lows, highs = ([row[key] for row in rounds] for key in keys)
    with drawing(chart) as axes:
        axes.fill_between(numbers, lows, highs, color=COLOURS[0], alpha=0.15, linewidth=0)
        axes.plot(numbers, rates, marker="o", color=COLOURS[0])
        axes.set_xlabel("round")
        axes.xaxis.set_major_locator(MaxNLocator(10, integer=True))
        in_percent(axes.yaxis)
    return chart
