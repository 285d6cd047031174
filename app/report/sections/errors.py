"""What goes wrong: the types of first error, how they were found, and their clusters."""

from corrigo.report.version import Row, Version

_TYPES = """
SELECT error_type, sum(errors)::BIGINT AS count FROM error_mix
GROUP BY error_type ORDER BY count DESC, error_type LIMIT 30
"""
_LOCATORS = """
SELECT locator, count(*) AS count, sum(trusted::INT) AS trusted, avg(confidence) AS confidence
FROM diagnoses GROUP BY locator ORDER BY count DESC, locator LIMIT 12
"""
_CLUSTERS = """
WITH sizes AS (SELECT cluster_id AS id, sum(errors)::BIGINT AS count FROM error_taxonomy GROUP BY 1)
SELECT
    name, count, count(*) OVER () AS clusters,
    nullif(replace(examples[1], name || ': ', ''), name) AS remark
FROM sizes JOIN error_clusters USING (id) ORDER BY count DESC, id LIMIT 40
"""


def gather(version: Version) -> Row | None:
    if not (locators := version.rows(_LOCATORS)):
        return None
    return {
        "types": version.rows(_TYPES),
        "locators": locators,
        "clusters": version.rows(_CLUSTERS),
    }
