"""A few attempts that used tools, turn by turn."""

from corrigo.report.trace_parts import typeset_parts
from corrigo.report.typesetting import typeset
from corrigo.report.version import Row, Version
from corrigo.terminal.turns import turn_of_step

_MOST = 12
_LONGEST_PART = 1200

# Verdicts and types of error take turns. Ids are hashes, so their order is a fair draw.
_DRAWN = """
SELECT id, count(*) OVER () AS total
FROM attempts LEFT JOIN diagnoses ON diagnoses.attempt_id = attempts.id
WHERE purpose = 'plain' AND turns IS NOT NULL
ORDER BY row_number() OVER (PARTITION BY verdict, error_type ORDER BY id), verdict, id LIMIT $most
"""
_SAMPLE = """
SELECT
    attempts.id, question, problems.answer AS gold, verdict, score, feedback, turns,
    error_type, explanation, trusted, first_error_step, steps
FROM (FROM attempts WHERE id IN (SELECT unnest($ids))) AS attempts
JOIN problems ON problems.id = attempts.problem_id
LEFT JOIN diagnoses ON diagnoses.attempt_id = attempts.id
ORDER BY list_position($ids, attempts.id)
"""


def gather(version: Version) -> Row | None:
    drawn = version.rows(_DRAWN, most=_MOST)
    if not drawn:
        return None
    traces = version.rows(_SAMPLE, ids=[row["id"] for row in drawn])
    for row in traces:
        row |= typeset_parts(row["turns"], _LONGEST_PART)
        row["blamed"] = turn_of_step(row["turns"], row["steps"], row["first_error_step"] or 0)
        row["question"] = typeset(row["question"], _LONGEST_PART)
    return {"traces": traces, "total": drawn[0]["total"]}
