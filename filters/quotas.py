"""Fill a budget with equal shares of each topic, correction family and type of error."""

from collections import Counter

import numpy as np
import polars as pl

from corrigo.filters.diversity import coverage_gains
from corrigo.filters.quality import drops
from corrigo.filters.settings import SelectSettings
from corrigo.storage.draft import Draft
from corrigo.synth.embeddings import Encode
from corrigo.synth.neighbours import nearest
from corrigo.synth.tasks.curation import Curation

_QUESTIONS = """
SELECT problem_id, question, topic, family_id, pass_rate
FROM rated JOIN problems ON problems.id = problem_id
WHERE problem_id IN (SELECT problem_id FROM examples)
ORDER BY problem_id
"""
# Three characters to a token is near the fewest that arithmetic in English comes to.
_CHARACTERS_PER_TOKEN = """
SELECT coalesce(round(sum(length(response)) / nullif(sum(completion_tokens), 0), 1), 3)
FROM attempts WHERE completion_tokens IS NOT NULL
"""
# What a chat template adds around two turns.
_TEMPLATE_TOKENS = 10


def over_budget(
    corpus: Draft,
    examples: pl.DataFrame,
    rated: pl.DataFrame,
    settings: SelectSettings,
    encode: Encode,
    curation: Curation | None,
) -> pl.DataFrame:
    """Drops for the examples that do not fit, each with the nearest problem that stays."""
    density = max(corpus.value(_CHARACTERS_PER_TOKEN), 1) if settings.tokens else 1
    tokens = (pl.col("characters") / density).ceil() + _TEMPLATE_TOKENS
    size, limit = settings.size or examples.height, settings.tokens or float("inf")
    # An example that is too long by itself must not shut out those after it.
    spent = pl.when(tokens <= limit).then(tokens)
    fits = ((spent.cum_count() <= size) & (spent.cum_sum() <= limit)).fill_null(False)
    if examples.select(fits.all()).item():
        return drops(examples.clear(), "budget", "")
    problems = corpus.frame(_QUESTIONS, rated=rated, examples=examples)
    vectors = encode(problems["question"].to_list())
    problems = problems.with_columns(gain=coverage_gains(vectors))
    ordered = in_turns(examples, problems, curation).with_columns(fits=fits)

    staying = problems["problem_id"].is_in(ordered.filter("fits")["problem_id"].implode())
    matches = problems.select("problem_id", match="problem_id", cosine=pl.lit(1.0))
    if not staying.any():
        matches = matches.clear()
    elif not staying.all():
        chosen, rest = np.flatnonzero(staying), np.flatnonzero(~staying)
        scores, found = nearest(vectors[rest], vectors[chosen], 1)
        others = matches[rest].with_columns(
            match=problems["problem_id"].gather(chosen[found[:, 0]]),
            cosine=scores[:, 0].astype(float),
        )
        matches = pl.concat([matches[chosen], others.filter(found[:, 0] >= 0)])
    left_out = ordered.filter(~pl.col("fits")).join(matches, on="problem_id", how="left")
    reason = "The budget went to examples that add more."
    return drops(left_out, "budget", reason, score=pl.col("cosine"), match=pl.col("match"))


def in_turns(
    examples: pl.DataFrame, problems: pl.DataFrame, curation: Curation | None
) -> pl.DataFrame:
    """The examples in the order in which a growing budget takes them.

    Topics take turns; within a topic, families of correction; within those, types of error. Each
    offers first the problems that add most to coverage, where an unsolved one counts double. A
    sweep has one example of a problem and one problem of a template. No turn rests on an earlier
    one, so new rows move few others. A kind's curation ranks and sweeps by its own rules.
    """
    turn = pl.int_range(pl.len())
    worth = pl.col("gain") * (2 - pl.col("pass_rate").fill_null(0.5))
    ranked = problems.sort(worth, "problem_id", descending=[True, False])
    if curation:
        ranked = _curated(ranked, curation)
    else:
        ranked = ranked.with_columns(sweep=turn.over("family_id"))
    ranked = ranked.select("problem_id", "topic", "sweep", rank=turn)
    ordered = (
        examples.sort("id")
        .with_columns(visit=turn.over("problem_id"))
        .join(ranked, on="problem_id")
        .sort("visit", "sweep", "rank")
        .with_columns(merit=turn)
    )
    for shares in (("topic", "family", "error_type"), ("topic", "family"), ("topic",)):
        ordered = ordered.sort(turn.over(*shares), "merit")
    # However many topics there are, no family of correction goes without a row.
    return ordered.sort(turn.over("family") > 0, maintain_order=True)


def _curated(problems: pl.DataFrame, curation: Curation) -> pl.DataFrame:
    """SimpleDeepSearcher's order: the deepest questions first, and of those the hardest. A sweep
    of a topic holds no keyword twice."""
    depth = pl.col("question").map_elements(curation.depth, pl.Int64)
    ranked = problems.sort(-depth, pl.col("pass_rate").fill_null(0.5), maintain_order=True)
    sweeps, next_free = [], Counter[tuple[str | None, str]]()
    for question, topic, family in ranked.select("question", "topic", "family_id").iter_rows():
        keys = [(topic, word.casefold()) for word in (family, *curation.keywords(question))]
        sweeps.append(max(next_free[key] for key in keys))
        for key in keys:
            next_free[key] = sweeps[-1] + 1
    return ranked.with_columns(sweep=pl.Series(sweeps, dtype=pl.Int64))
