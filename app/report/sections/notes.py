"""The experience bank: each lesson, and how it did in its trial."""

from corrigo.report.version import Row, Version

_STATUSES = "SELECT status, count(*) AS count FROM notes GROUP BY status ORDER BY status"
_NOTES = """
FROM notes ORDER BY status <> 'accepted', score_with - score_without DESC, id LIMIT 40
"""


def gather(version: Version) -> Row | None:
    if not (notes := version.rows(_NOTES)):
        return None
    return {"notes": notes, "statuses": version.rows(_STATUSES)}
