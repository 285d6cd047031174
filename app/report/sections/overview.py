"""The top of the page: which version this is, and its headline counts."""

from corrigo.report.version import Row, Version
from corrigo.storage.history import versions

_TOTALS = """
SELECT
    sum(successes) / sum(samples) AS pass_rate,
    count(DISTINCT (model, revision, sampling)) AS samplers,
    (SELECT sum(completion_tokens)::BIGINT FROM usage) AS tokens
FROM difficulty
"""


def gather(version: Version) -> Row:
    store, manifest = version.store, version.manifest
    return {
        "corpus": str(store).rstrip("/").rpartition("/")[2],
        "manifest": manifest,
        "tags": [tag for tag, number in versions.tags(store).items() if number == manifest.number],
        "counts": {row["step"]: row["count"] for row in version.rows("FROM funnel")},
        **version.row(_TOTALS),
    }
