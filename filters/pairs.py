"""Iterative RPO's pairs: a right and a wrong sample of one problem, each whole.

Such a pair blames no step, so it needs no diagnosis: the verdicts are all its evidence.
"""

import polars as pl

from corrigo.filters.settings import SelectSettings
from corrigo.storage.draft import Draft

# Each wrong answer has a turn before any has a second, and the right samples take turns too.
_PAIRS = """
WITH samples AS (
    SELECT
        id, problem_id, verdict, answer, hash(response) AS text,
        hash(problem_id, model, revision, system, prompt) AS asked
    FROM attempts
    WHERE purpose = 'plain' AND turns IS NULL AND id NOT IN (FROM dropped)
),
solved AS (
    SELECT asked, list(id ORDER BY id) AS ids FROM samples SEMI JOIN kept USING (id) GROUP BY asked
),
wrong AS (
    SELECT *, row_number() OVER (PARTITION BY asked, answer ORDER BY id) AS turn FROM (
        FROM samples WHERE verdict = 'wrong' QUALIFY id = min(id) OVER (PARTITION BY asked, text)
    )
),
ranked AS (
    SELECT *, row_number() OVER (PARTITION BY problem_id ORDER BY turn, id) AS place
    FROM wrong JOIN solved USING (asked)
)
SELECT problem_id, ids[1 + (place - 1) % len(ids)] AS chosen_id, id AS rejected_id
FROM ranked WHERE place <= $most
"""


def pair_samples(corpus: Draft, examples: pl.DataFrame, settings: SelectSettings) -> pl.DataFrame:
    """Rows of `sample_pairs`. The right side is one of `examples` that shows its working."""
    kept = examples.filter(~pl.col("bare"), family="plain").select("id")
    return corpus.frame(_PAIRS, kept=kept, most=settings.pairs)
