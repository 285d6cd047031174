"""The problems that screening took for evaluation questions, each beside its match."""

from corrigo.report.version import Row, Version

# The least sure matches are the ones to check, so the sample is spread over the whole ranking.
_MATCHES = """
WITH ranked AS (
    SELECT
        subject_id AS id, match_id, score, reason, count(*) OVER () AS total,
        row_number() OVER (ORDER BY score DESC, subject_id) - 1 AS place
    FROM decisions WHERE filter = 'contamination' AND NOT kept
)
SELECT ranked.*, question, source, line FROM ranked JOIN problems USING (id)
WHERE place IN (SELECT round(range * (total - 1) / ($most - 1)) FROM range($most))
ORDER BY place
"""


def gather(version: Version) -> Row | None:
    matches = version.rows(_MATCHES, most=20)
    for match in matches:
        # The evaluation set is not in the corpus. Only the ruling quotes its question.
        match["match"] = match["reason"].split(": ", 1)[-1]
    sets = (version.manifest.recipe.get("screen") or {}).get("decontaminate") or []
    return {"matches": matches, "sets": sets} if matches or sets else None
