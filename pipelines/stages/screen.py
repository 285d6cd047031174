"""Screen: drop duplicates and evaluation questions before any token is spent."""

import pyarrow as pa

from corrigo.pipelines.build import Build
from corrigo.storage.readers import read_questions

_REPEATS = r"""
WITH texts AS (
    SELECT id, answer, source, line, question FROM problems
    UNION ALL SELECT id, NULL, NULL, NULL, question FROM evaluation
), ranked AS (
    SELECT *, first(id) OVER w AS match_id, first(answer) OVER w IS NULL AS leaked FROM texts
    WINDOW w AS (
        PARTITION BY regexp_replace(lower(question), '[\s.,?!]', '', 'g')
        ORDER BY source NULLS FIRST, line, id
    )
)
SELECT id AS subject_id, id AS problem_id, 'screen' AS stage, false AS kept, match_id,
    if(leaked, 'contamination', 'exact_duplicate') AS filter, 'It repeats a question.' AS reason
FROM ranked WHERE id != match_id AND answer IS NOT NULL AND (leaked OR $dedup)
"""


def run(build: Build) -> None:
    settings = build.recipe.screen
    assert settings is not None
    rows = [
        {"id": f"{location}:{line}", "question": text}
        for location in settings.decontaminate
        for line, text in read_questions(location)
    ]
    evaluation = pa.Table.from_pylist(rows, pa.schema({"id": pa.utf8(), "question": pa.utf8()}))
    build.draft.replace(
        "decisions", "stage = 'screen'", _REPEATS, evaluation=evaluation, dedup=settings.dedup
    )
