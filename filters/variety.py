"""Which of a problem's sound examples are trained on.

The policy's own right samples come first, since text in another's style can harm a small model.
Corrections fill the places that those leave.
"""

from collections.abc import Collection

import polars as pl

from corrigo.filters.bare_answers import unworked
from corrigo.filters.quality import drops
from corrigo.filters.settings import SelectSettings

SURPLUS = "surplus"
"""The filter for a sound correction that `sft` has no need of. It still gives a pair."""
# One more success than the control is often chance.
_CLEAR_LEAD = 2
_PLAIN = pl.col("family") == "plain"
_PLACE = pl.int_range(pl.len())


def borrowed(
    examples: pl.DataFrame, settings: SelectSettings, named: Collection[str]
) -> pl.DataFrame:
    """Corrections with text that no model wrote for its place, unless the recipe asks for them."""
    return drops(
        examples.filter((pl.col("borrows") | pl.col("spliced")) & ~_asked(settings, named)),
        "borrowed",
        "It holds text from a reference, a template or another sample. To train on that, name its "
        "method in `correct.methods`, or set `select.render: reflection`.",
    )


def unproven(
    examples: pl.DataFrame, settings: SelectSettings, named: Collection[str]
) -> pl.DataFrame:
    """A lone step has no answer to check, and a policy often succeeds in spite of a bad one."""
    found = examples.filter(~pl.col("finished"), pl.col("lead") < _CLEAR_LEAD)
    return drops(
        found.filter(~_asked(settings, named)),
        "unproven",
        f"Its rollouts do not lead their control by {_CLEAR_LEAD}. To train on such a step, name "
        "its method in `correct.methods`.",
        score=pl.col("lead"),
    )


def _asked(settings: SelectSettings, named: Collection[str]) -> pl.Expr:
    return pl.col("method").is_in(list(named)) | (settings.render == "reflection")


def repeated(examples: pl.DataFrame, settings: SelectSettings) -> pl.DataFrame:
    """Of examples that read alike, a plain one stays, or else the one that trains most."""
    ranked = examples.sort(~_PLAIN, -pl.col("words"), "id").with_columns(
        first=pl.col("id").first().over("problem_id", "form")
    )
    found = ranked.filter(pl.col("id") != pl.col("first"))
    name = pl.when(_PLAIN).then(pl.lit("same_example")).otherwise(pl.lit(SURPLUS))
    return drops(found, name, "Another example is the same.", match=pl.col("first"))


def beyond_the_cap(examples: pl.DataFrame, settings: SelectSettings) -> pl.DataFrame:
    """Each way of working has a turn before any has a second. Length plays no part, but an agent's
    traces with the fewest calls go first, as in SimpleDeepSearcher."""
    ranked = (
        examples.filter(_PLAIN)
        .sort(~pl.col("own"), "id")
        .sort(~pl.col("own"), "calls", _PLACE.over("problem_id", "working"), "id")
    )
    return drops(
        ranked.filter(_PLACE.over("problem_id") >= settings.per_problem),
        "per_problem",
        f"A problem keeps at most {settings.per_problem} plain solutions.",
    )


def surplus(examples: pl.DataFrame, settings: SelectSettings) -> pl.DataFrame:
    """Paths beyond the places that a problem's plain solutions leave.

    A reflection teaches what no plain solution does, and so does a right trace made cleaner. A
    retry from a guess may go on from a flawed prefix, so any right sample is enough to displace it.
    A problem has one more place, for a recovery from a failed call.
    """
    if settings.render == "reflection" or not settings.per_problem:
        examples = examples.clear()
    order = ~_PLAIN, ~pl.col("finished"), pl.col("from_guess"), ~pl.col("by_policy")
    rivals = "problem_id", "recovers"
    ranked = (
        examples.filter(_PLAIN | ~pl.col("was_right"))
        .sort("masks", "id")
        .sort(*order, _PLACE.over(*rivals, "working"), maintain_order=True)
    )
    displaced = pl.col("from_guess") & _PLAIN.any().over(rivals)
    places = pl.when("recovers").then(1).otherwise(settings.per_problem)
    return drops(
        ranked.filter(~_PLAIN & (displaced | (_PLACE.over(rivals) >= places))),
        SURPLUS,
        "Its problem has enough examples that are surer.",
    )


RULES = (repeated, unworked, beyond_the_cap, surplus)
