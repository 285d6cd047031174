"""Add the staged records that are new to the corpus."""

from collections.abc import Sequence

import pyarrow as pa

from corrigo.storage import sql
from corrigo.storage.draft import Draft
from corrigo.storage.history.manifest import Shards
from corrigo.storage.records import TABLES

# A problem is staged twice if its reference came with a later row than its first.
_STAGED_PROBLEMS = """
WITH staged AS NOT MATERIALIZED ({rows}),
twice AS (SELECT id FROM staged GROUP BY id HAVING count(*) > 1),
pairs AS (FROM staged WHERE id IN (FROM twice))
FROM staged WHERE id NOT IN (FROM twice)
UNION ALL
SELECT first.* REPLACE (later.reference AS reference)
FROM pairs AS first JOIN pairs AS later USING (id)
WHERE first.reference IS NULL AND later.reference IS NOT NULL
"""
# Only these narrow columns are sorted. The texts stream past them in the second query.
_PLACES_OF_NEW_ATTEMPTS = """
WITH fresh AS (
    SELECT problem_id, hash(model, revision) AS sampler, min(sample_index) AS position
    FROM ({staged}) ANTI JOIN attempts USING (id) GROUP BY id, problem_id, sampler
), held AS (
    SELECT problem_id, hash(model, revision) AS sampler, max(sample_index) + 1 AS next FROM attempts
    WHERE source IS NOT NULL GROUP BY ALL
)
SELECT position, coalesce(next, 0) - 1
    + row_number() OVER (PARTITION BY problem_id, sampler ORDER BY position) AS place
FROM fresh LEFT JOIN held USING (problem_id, sampler) ORDER BY position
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


def staged_rows(draft: Draft, staged: Shards, name: str) -> str:
    """A query for a table's staged rows, with each problem once."""
    rows = sql.scan(draft.store, TABLES[name], staged.get(name, ()))
    return _STAGED_PROBLEMS.replace("{rows}", rows) if name == "problems" else rows


def add_problems(draft: Draft, staged: Shards, sources: Sequence[str]) -> None:
    """With them comes the account of what was read: the ledger, repeats and bad rows."""

    def scan(name: str) -> str:
        return staged_rows(draft, staged, name)

    if "problems" in staged:
        new = f"FROM ({scan('problems')}) WHERE id NOT IN (SELECT id FROM problems)"
        draft.insert("problems", new)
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


def add_attempts(draft: Draft, staged: Shards) -> None:
    if "attempts" not in staged:
        return
    rows = staged_rows(draft, staged, "attempts")
    places = draft.arrow(_PLACES_OF_NEW_ATTEMPTS.format(staged=rows))
    if places.num_rows:
        draft.insert("attempts", _NEW_ATTEMPTS.format(staged=rows), places=places)
