"""What each correction method made and cost, and where the builds' tokens went."""

from corrigo.report.version import Row, Version

_METHODS = """
WITH stops AS (
    SELECT method, filter, count(*) AS count
    FROM rejections JOIN decisions ON subject_id = id GROUP BY ALL
), commonest AS (
    SELECT method, arg_min(filter, (-count, filter)) AS gate FROM stops GROUP BY method
)
FROM method_yield LEFT JOIN commonest USING (method)
ORDER BY kept DESC, passed DESC, method LIMIT 40
"""
_USAGE = """
SELECT
    stage, model, sum(calls)::BIGINT AS calls, sum(prompt_tokens)::BIGINT AS prompt_tokens,
    sum(completion_tokens)::BIGINT AS completion_tokens,
    sum(reused_calls)::BIGINT AS reused_calls, sum(cost) AS cost
FROM usage GROUP BY stage, model ORDER BY completion_tokens DESC, stage, model LIMIT 40
"""


def gather(version: Version) -> Row | None:
    methods, usage = version.rows(_METHODS), version.rows(_USAGE)
    return {"methods": methods, "usage": usage} if methods or usage else None
