"""Which errors grew, and which shrank, from a model's first checkpoint to its last."""

from itertools import groupby

from matplotlib.ticker import MaxNLocator

from corrigo.report.charts import COLOURS, Chart, drawing, in_percent, label
from corrigo.report.version import Row, Version
from corrigo.report.wording import words

_MOST_MODELS = 3
_TRENDS = f"""
WITH trends AS (
    SELECT
        model, error_type, list(step ORDER BY step, revision) AS steps,
        list(rate ORDER BY step, revision) AS rates, rates[-1] - rates[1] AS change,
        arg_min(revision, step) AS first, arg_max(revision, step) AS last
    FROM error_trend GROUP BY model, error_type HAVING count(*) > 1
)
FROM trends QUALIFY dense_rank() OVER (ORDER BY len(steps) DESC, model) <= {_MOST_MODELS}
ORDER BY len(steps) DESC, model, change DESC, error_type
"""


def gather(version: Version) -> Row | None:
    models = [list(rows) for _, rows in groupby(version.rows(_TRENDS), lambda row: row["model"])]
    if not models:
        return None
    return {"models": [{"trends": trends[:30], "chart": _chart(trends)} for trends in models]}


def _chart(trends: list[Row]) -> Chart:
    chart = Chart("Share of attempts with each error, for the types that changed most")
    with drawing(chart) as axes:
        for row in sorted(trends, key=lambda row: -abs(row["change"]))[: len(COLOURS)]:
            colour = chart.colour(label(words(row["error_type"])))
            marker = "o" if len(row["steps"]) <= 30 else None
            axes.plot(row["steps"], row["rates"], marker=marker, color=colour, clip_on=False)
        axes.set_xlabel("checkpoint")
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        in_percent(axes.yaxis)
    return chart
