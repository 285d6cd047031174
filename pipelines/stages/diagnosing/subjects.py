"""The tables that the parts of the diagnose stage draw their subjects from."""

# Raise it when a change to the locators should redo the rows that corpora already hold.
REVISION = 3

# A sibling is a correct attempt with no false equation. The shortest have the fewest stray numbers.
TABLES = """
WITH tried AS NOT MATERIALIZED (
    SELECT * FROM attempts
    WHERE purpose = 'plain' AND variant_id IS NULL AND problem_id IN (SELECT id FROM scope)
      AND id NOT IN (SELECT subject_id FROM decisions WHERE NOT kept AND stage = 'overrides')
),
sound AS NOT MATERIALIZED (
    SELECT * FROM tried
    WHERE verdict = 'correct'
      AND id NOT IN (SELECT subject_id FROM decisions WHERE stage = 'diagnose')
)
"""


def siblings(condition: str = "true") -> str:
    """A query for the three shortest worked siblings of each problem that meets a condition."""
    return f"""
    SELECT problem_id, min_by(response, (NOT contains(response, '='), length(response), id), 3)
        AS siblings
    FROM sound WHERE problem_id IN (SELECT id FROM scope WHERE {condition}) GROUP BY problem_id
    """
