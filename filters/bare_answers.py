"""Right answers that come with no working. They may be lucky, and they teach a model to guess."""

import polars as pl

from corrigo.filters.quality import drops
from corrigo.filters.settings import SelectSettings
from corrigo.storage.draft import Draft
from corrigo.synth.tasks.kind import TaskKind

_FEWEST_WORDS = 8
_LONGEST_STATEMENT = 24
_ENOUGH_WORDS = rf"(\S+\s+){{{_FEWEST_WORDS - 1}}}\S"
# A second line or sentence, a calculation, or more words than it takes to state an answer.
_MORE_THAN_A_STATEMENT = (
    rf"\S\s*\n\s*\S|[.!?]\s+\S|=|\d\s*[-+*/×÷]\s*\$?\d|(\S+\s+){{{_LONGEST_STATEMENT}}}\S"
)
_WORKED = """
SELECT id, problem_id FROM attempts
WHERE purpose = 'plain' AND regexp_matches(response, $words) AND regexp_matches(response, $more)
"""


def marked(corpus: Draft, examples: pl.DataFrame, kind: TaskKind) -> pl.DataFrame:
    """Add `bare`, which is about plain examples, and `worked_elsewhere`.

    Where answers have to be worked out, a whole sentence can be bare, and a wrong attempt is enough
    to show that the prompt leaves room for working.
    """
    if not kind.needs_working:
        bare = (pl.col("words") < _FEWEST_WORDS) & (pl.col("calls") == 0)
        return examples.with_columns(bare=bare, worked_elsewhere=False)
    worked = corpus.frame(_WORKED, words=_ENOUGH_WORDS, more=_MORE_THAN_A_STATEMENT)
    return examples.with_columns(
        bare=pl.when(family="plain")
        .then(~pl.col("id").is_in(worked["id"].implode()))
        .otherwise(pl.col("words") < _FEWEST_WORDS),
        worked_elsewhere=pl.col("problem_id").is_in(worked["problem_id"].implode()),
    )


def unworked(examples: pl.DataFrame, settings: SelectSettings) -> pl.DataFrame:
    """A bare answer stays only where nothing shows any working for its problem."""
    shown = pl.col("worked_elsewhere") | (~pl.col("bare")).any().over("problem_id")
    found = examples.filter("bare", shown, family="plain")
    return drops(found, "bare_answer", "It gives the answer with no working.")
