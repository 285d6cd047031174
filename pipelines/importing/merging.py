"""Set staged records against the corpus. What it already holds stays as it is."""

from collections.abc import Sequence

import pyarrow as pa

from corrigo.storage import sql
from corrigo.storage.draft import Draft
from corrigo.storage.manifest import Shards
from corrigo.storage.records import TABLES

# A problem is staged twice if its reference came with a later row than its first.
_NEW_PROBLEMS = """
WITH fresh AS NOT MATERIALIZED (FROM ({staged}) ANTI JOIN problems USING (id))
FROM fresh WHERE reference IS NULL OR id NOT IN (SELECT id FROM fresh WHERE reference IS NULL)
"""
_PROBLEMS_THAT_GAIN_A_REFERENCE = """
SELECT problems.* REPLACE (staged.reference AS reference)
FROM problems JOIN ({staged}) AS staged USING (id)
WHERE problems.reference IS NULL AND staged.reference IS NOT NULL
"""
# Only these narrow columns are sorted. The texts stream past them in the second query.
_PLACES_OF_NEW_ATTEMPTS = """
WITH fresh AS (
    SELECT problem_id, model, min(sample_index) AS position
    FROM ({staged}) ANTI JOIN attempts USING (id) GROUP BY id, problem_id, model
), held AS (
    SELECT problem_id, model, max(sample_index) + 1 AS next FROM attempts
    WHERE source IS NOT NULL GROUP BY ALL
)
SELECT position, coalesce(next, 0) - 1
    + row_number() OVER (PARTITION BY problem_id, model ORDER BY position) AS place
FROM fresh LEFT JOIN held USING (problem_id, model) ORDER BY position
"""
_NEW_ATTEMPTS = """
SELECT staged.* REPLACE (place AS sample_index)
FROM ({staged}) AS staged JOIN places ON position = sample_index
"""
_MORE_REPEATS = """
SELECT DISTINCT ON (subject_id) * FROM ({staged}) AS staged
WHERE NOT EXISTS (
    FROM decisions AS held
    WHERE held.stage = 'import' AND held.subject_id = staged.subject_id
      AND held.score >= staged.score
)
ORDER BY subject_id, score DESC
"""


def merge_staged(draft: Draft, staged: Shards, sources: Sequence[str]) -> None:
    def scan(name: str) -> str:
        return sql.scan(draft.store, TABLES[name], staged.get(name, ()))

    if "problems" in staged:
        draft.insert("problems", _NEW_PROBLEMS.format(staged=scan("problems")))
        draft.insert("problems", _PROBLEMS_THAT_GAIN_A_REFERENCE.format(staged=scan("problems")))
    if "attempts" in staged:
        places = draft.arrow(_PLACES_OF_NEW_ATTEMPTS.format(staged=scan("attempts")))
        if places.num_rows:
            draft.insert("attempts", _NEW_ATTEMPTS.format(staged=scan("attempts")), places=places)
    if "decisions" in staged:
        repeats = draft.arrow(_MORE_REPEATS.format(staged=scan("decisions")))
        outdated = "stage = 'import' AND subject_id IN (SELECT subject_id FROM repeats)"
        draft.remove("decisions", outdated, repeats=repeats)
        draft.insert("decisions", "FROM repeats", repeats=repeats)
    if sources and ("set_aside" in staged or draft.shards.get("set_aside")):
        read = pa.table({"source": sources})
        draft.remove("set_aside", "source IN (FROM just_read)", just_read=read)
        draft.insert("set_aside", f"SELECT DISTINCT * FROM ({scan('set_aside')})")
    draft.merge({"ledger": staged.get("ledger", ())})
