"""A loop, round by round: its pass rate, and the problems that each round gained and lost."""

from itertools import groupby

from matplotlib.ticker import MaxNLocator, PercentFormatter

from corrigo.report.charts import COLOURS, Chart, drawing
from corrigo.report.version import Row, Version

_MOST_LOOPS = 3
# A round's model is the one that it evaluated last.
_ROUNDS = """
WITH ends AS (
    SELECT
        loop, problems, round, version, finished,
        try_cast(metrics ->> 'pass@1' AS DOUBLE) AS pass_rate,
        coalesce(try_cast(metrics ->> 'pass@1_low' AS DOUBLE), pass_rate) AS low,
        coalesce(try_cast(metrics ->> 'pass@1_high' AS DOUBLE), pass_rate) AS high,
        [s.problem_id FOR s IN scores IF s.successes > 0] AS solved,
        [s.problem_id FOR s IN scores IF s.successes = 0] AS unsolved
    FROM runs
    WHERE stage = 'eval' AND loop IS NOT NULL AND round IS NOT NULL AND isfinite(pass_rate)
    QUALIFY row_number() OVER (PARTITION BY loop, problems, round ORDER BY finished DESC, id) = 1
)
SELECT
    * EXCLUDE (solved, unsolved), len(solved) AS solved,
    len(list_intersect(solved, lag(unsolved) OVER so_far)) AS gained,
    len(list_intersect(unsolved, lag(solved) OVER so_far)) AS lost,
    lag(round) OVER so_far IS NULL AS first
FROM ends WINDOW so_far AS (PARTITION BY loop, problems ORDER BY round)
ORDER BY max(finished) OVER (PARTITION BY loop, problems) DESC, loop, problems, round
"""


def gather(version: Version) -> Row | None:
    groups = groupby(version.rows(_ROUNDS), lambda row: (row["loop"], row["problems"]))
    loops = [list(rounds) for _, rounds in groups][:_MOST_LOOPS]
    if not loops:
        return None
    return {"loops": [{"rounds": rounds, "chart": _chart(rounds)} for rounds in loops]}


def _chart(rounds: list[Row]) -> Chart | None:
    if len(rounds) < 2:
        return None
    chart = Chart("pass@1 by round, with its interval")
    keys = ("round", "pass_rate", "low", "high")
    numbers, rates, lows, highs = ([row[key] for row in rounds] for key in keys)
    with drawing(chart) as axes:
        axes.fill_between(numbers, lows, highs, color=COLOURS[0], alpha=0.15, linewidth=0)
        axes.plot(numbers, rates, marker="o", color=COLOURS[0])
        axes.set_xlabel("round")
        axes.xaxis.set_major_locator(MaxNLocator(10, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return chart
