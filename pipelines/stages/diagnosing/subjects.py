"""The tables that the parts of the diagnose stage draw their subjects from."""

from corrigo.pipelines.recipe import Recipe
from corrigo.storage.draft import Row
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import load
from corrigo.synth.diagnosis.locator import WrongAttempt

# Raise it when a change to the locators should redo the rows that corpora already hold.
REVISION = 4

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


def siblings(condition: str) -> str:
    """A query for each problem's three shortest worked siblings that meet a condition."""
    return f"""
    SELECT problem_id, min_by(response, (NOT contains(response, '='), length(response), id), 3)
        AS siblings
    FROM sound WHERE {condition} GROUP BY problem_id
    """


WRONG = f"""{TABLES},
peers AS (
    SELECT problem_id, sampling, count(*) AS sampled,
        count(*) FILTER (verdict = 'correct') AS solved
    FROM tried WHERE sampling IS NOT NULL GROUP BY ALL
)
SELECT tried.*, tried.id AS subject_id, problem, siblings, solved, sampled
FROM tried
JOIN scope AS problem ON problem.id = tried.problem_id
LEFT JOIN ({siblings("problem_id IN (SELECT id FROM scope WHERE reference IS NULL)")})
    AS siblings USING (problem_id)
LEFT JOIN peers USING (problem_id, sampling)
-- A trace that gives up has gone wrong too.
WHERE verdict = 'wrong' OR (verdict = 'no_answer' AND turns IS NOT NULL)
"""


def wrong_attempt(recipe: Recipe, row: Row) -> WrongAttempt:
    """From a row of `WRONG`."""
    assert recipe.diagnose is not None
    return WrongAttempt(
        attempt=load(Attempt, row),
        problem=load(Problem, row["problem"]),
        siblings=tuple(row["siblings"] or ()),
        settings=recipe.diagnose,
        peers=(row["solved"], row["sampled"] - 1) if row["sampled"] else (0, 0),
    )
