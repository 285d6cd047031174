"""How many rows reach each point of the build, and why the others did not."""

from corrigo.pipelines.stages.diagnosing.coverage import trust_in
from corrigo.report.version import Row, Version

# Reasons name numbers and questions, so rulings are grouped by filter, with the commonest reason.
_LOSSES = """
WITH losses AS (
    SELECT stage, filter, reason FROM decisions WHERE NOT kept
    UNION ALL SELECT 'import', 'unreadable', reason FROM set_aside
    UNION ALL SELECT stage, 'failed_request', cause FROM failures
), reasons AS (
    SELECT stage, filter, reason, count(*) AS count FROM losses GROUP BY ALL
)
SELECT
    stage || ' › ' || replace(filter, '_', ' ') AS name, sum(count)::BIGINT AS count,
    if(count(*) > 1, 'e.g. ', '') || arg_min(reason, (-count, length(reason), reason)) AS remark
FROM reasons GROUP BY stage, filter ORDER BY count DESC, stage, filter LIMIT 60
"""
_VERDICTS = """
SELECT verdict, count(*) AS count FROM attempts WHERE purpose IN ('plain', 'injected')
GROUP BY verdict ORDER BY count DESC, verdict
"""


def gather(version: Version) -> Row | None:
    steps = version.rows("FROM funnel ORDER BY position")
    return {
        "steps": [step for step in steps if step["count"]],
        "counts": {step["step"]: step["count"] for step in steps},
        "trust": trust_in(version.store, version.manifest),
        "verdicts": version.rows(_VERDICTS),
        "losses": version.rows(_LOSSES),
    }
