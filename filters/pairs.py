"""Iterative RPO's pairs: a right and a wrong sample of one problem, each whole.

Such a pair blames no step, so it needs no diagnosis: the verdicts are all its evidence.
"""

import polars as pl

from corrigo.filters.settings import SelectSettings
from corrigo.storage.draft import Draft

# Each wrong answer has a turn before any has a second, and within a turn bare answers go first.
# The right samples take turns too.
_PAIRS = """
WITH samples AS (
    SELECT
        id, problem_id, verdict, answer, hash(response) AS text, id IN (FROM guesses) AS bare,
        hash(problem_id, model, revision, system, prompt) AS asked
    FROM attempts
    WHERE purpose = 'plain' AND turns IS NULL AND id NOT IN (FROM dropped)
),
solved AS (
    SELECT asked, list(id ORDER BY id) AS ids FROM samples SEMI JOIN kept USING (id) GROUP BY asked
),
wrong AS (
    SELECT *, row_number() OVER (PARTITION BY asked, answer ORDER BY NOT bare, id) AS turn FROM (
        FROM samples WHERE verdict = 'wrong' AND (bare OR NOT $only_bare)
        QUALIFY id = min(id) OVER (PARTITION BY asked, text)
    )
),
ranked AS (
    SELECT *, row_number() OVER (PARTITION BY problem_id ORDER BY turn, NOT bare, id) AS place
    FROM wrong JOIN solved USING (asked)
)
SELECT problem_id, ids[1 + (place - 1) % len(ids)] AS chosen_id, id AS rejected_id
FROM ranked WHERE place <= $most
"""


def pair_samples(
    corpus: Draft, examples: pl.DataFrame, samples: pl.DataFrame, settings: SelectSettings
) -> pl.DataFrame:
    """Rows of `sample_pairs`. The right side is one of `examples` that shows its working."""
    return corpus.frame(
        _PAIRS,
        kept=examples.filter(~pl.col("bare"), family="plain").select("id"),
        guesses=samples.filter("bare").select("id"),
        only_bare=settings.pairs is None,
        most=1 if settings.pairs is None else settings.pairs,
    )
