"""Pass rates on the easier forms of hard problems, from the easiest up to the open one."""

from corrigo.report.charts import COLOURS, Chart, drawing, label, rate_axis
from corrigo.report.version import Row, Version

_RUNGS = """
SELECT
    format, count(DISTINCT problem_id) AS problems, count(*) FILTER (start) AS starts,
    sum(successes) / nullif(sum(samples), 0) AS pass_rate, avg(chance) AS chance,
    count(DISTINCT problem_id) FILTER (successes > 0) AS solved
FROM variants
WHERE problem_id NOT IN (FROM dropped) AND (format = 'open' OR id NOT IN (FROM dropped))
GROUP BY format
ORDER BY format = 'open', list_position(['choice4', 'choice10', 'cloze', 'hint'], format), format
LIMIT 12
"""


def gather(version: Version) -> Row | None:
    if not (rungs := version.rows(_RUNGS)):
        return None
    measured = [rung for rung in rungs if rung["pass_rate"] is not None]
    return {"rungs": rungs, "chart": _chart(measured) if measured else None}


def _chart(rungs: list[Row]) -> Chart:
    chart = Chart("Pass rate by form")
    with drawing(chart) as axes:
        rates = [rung["pass_rate"] for rung in rungs]
        axes.bar(range(len(rungs)), rates, 0.6, color=chart.colour("the policy"))
        for place, rung in enumerate(rungs):
            if rung["chance"]:
                chart.legend["blind guessing"] = COLOURS[1]
                axes.plot([place - 0.38, place + 0.38], [rung["chance"]] * 2, color=COLOURS[1])
        axes.set_xticks(range(len(rungs)), [label(rung["format"], 10) for rung in rungs])
        highest = max(*rates, *(rung["chance"] or 0 for rung in rungs))
        rate_axis(axes, min(max(1.15 * highest, 0.1), 1))
    return chart
