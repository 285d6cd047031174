"""Answers that come with no working. A right one may be lucky, and teaches a model to guess."""

import polars as pl

from corrigo.filters.quality import UNSPACED_WORD, drops
from corrigo.filters.settings import SelectSettings
from corrigo.storage.draft import Draft
from corrigo.synth.tasks.kind import TaskKind

_FEWEST_WORDS = 8
_LONGEST_STATEMENT = 24
_ENOUGH_WORDS = rf"(\S+\s+){{{_FEWEST_WORDS - 1}}}\S"
# A second line or sentence, a calculation, or more words than it takes to state an answer.
_MORE_THAN_A_STATEMENT = (
    r"\S\s*\n\s*\S|[.!?]\s+\S|[。！？]\s*\w|=|\d\s*[-+*/×÷]\s*\$?\d"
    rf"|(\S+\s+){{{_LONGEST_STATEMENT}}}\S"
)
_SAMPLES = rf"""
SELECT id, problem_id, NOT (regexp_matches(text, $words) AND regexp_matches(text, $more)) AS bare
FROM (
    SELECT id, problem_id, regexp_replace(response, '{UNSPACED_WORD}', '\0 ', 'g') AS text
    FROM attempts WHERE purpose = 'plain' AND $needs_working
)
"""


def read_samples(corpus: Draft, kind: TaskKind) -> pl.DataFrame:
    """Which plain attempts, right or wrong, are `bare`. Empty unless answers need working."""
    patterns = {"words": _ENOUGH_WORDS, "more": _MORE_THAN_A_STATEMENT}
    return corpus.frame(_SAMPLES, needs_working=kind.needs_working, **patterns)


def marked(examples: pl.DataFrame, samples: pl.DataFrame) -> pl.DataFrame:
    """Add `bare`, and whether a sample shows that the prompt leaves room for working."""
    is_short = (pl.col("words") < _FEWEST_WORDS) & (pl.col("calls") == 0)
    stated, worked = samples.filter("bare")["id"], samples.filter(~pl.col("bare"))["problem_id"]
    return examples.with_columns(
        bare=is_short | pl.col("id").is_in(stated.implode()),
        worked_elsewhere=pl.col("problem_id").is_in(worked.implode()),
    )


def unworked(examples: pl.DataFrame, settings: SelectSettings) -> pl.DataFrame:
    """A bare answer stays only where nothing shows any working for its problem."""
    shown = pl.col("worked_elsewhere") | (~pl.col("bare")).any().over("problem_id")
    found = examples.filter("bare", shown, family="plain")
    return drops(found, "bare_answer", "It gives the answer with no working.")
