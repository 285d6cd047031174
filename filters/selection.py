"""Choose what is trained on: filter, share out between SFT and RL, then fit the budget."""

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass

import polars as pl

from corrigo.filters import bare_answers, difficulty, quality, variety
from corrigo.filters.conditions import EXAMPLE_ROWS, PROBLEM_ROWS, Condition
from corrigo.filters.pairs import pair_samples
from corrigo.filters.quality import drops
from corrigo.filters.quotas import over_budget
from corrigo.filters.settings import DEFAULT_BAND, SelectSettings
from corrigo.filters.splits import split_problems
from corrigo.storage.draft import Draft
from corrigo.synth.embeddings import Encode
from corrigo.synth.tasks.kind import TaskKind

Rule = Callable[[pl.DataFrame], pl.DataFrame]
"""From the examples still in the running to the decisions that drop some."""

_IN_RL = pl.col("filter").is_null()


@dataclass(frozen=True)
class Selection:
    placements: pl.DataFrame
    decisions: pl.DataFrame
    pairs: pl.DataFrame
    warnings: list[str]


def select(
    corpus: Draft,
    settings: SelectSettings,
    samplers: pl.DataFrame,
    placed: pl.DataFrame,
    encode: Encode,
    kind: TaskKind,
    named: Collection[str] = (),
    surprise: Callable[[pl.DataFrame], pl.DataFrame] | None = None,
) -> Selection:
    """`corpus` holds nothing of an earlier selection. `placed` has the families that it found.

    `named` are the methods that the recipe asks for by name. `surprise` measures examples for
    `max_surprise`.
    """
    rated = difficulty.rate_problems(corpus, settings, samplers)
    rated = rated.join(split_problems(corpus, rated, placed, settings), on="problem_id")
    warnings: list[str] = []
    routed = _route(corpus, rated, settings, warnings)
    remarks = routed.filter(~_IN_RL).select(
        "problem_id", "filter", "reason", subject_id="problem_id", kept=True, score="pass_rate"
    )

    candidates = examples = quality.measure_examples(corpus, samplers)
    if not kind.by_turn:  # In mathematics the fewest calls would be none.
        examples = examples.with_columns(calls=0)
    samples = bare_answers.read_samples(corpus, kind)
    examples = bare_answers.marked(examples, samples)
    decisions = []
    for rule in _rules(corpus, routed, settings, encode, kind, named, surprise):
        decisions.append(rule(examples))
        examples = examples.join(decisions[-1], left_on="id", right_on="subject_id", how="anti")
    dropped = pl.concat(decisions)
    return Selection(
        routed.select("problem_id", "family_id", "split", "sft", rl=_IN_RL),
        pl.concat([dropped, remarks], how="diagonal"),
        pair_samples(corpus, examples, samples, settings),
        [*warnings, *_losses(candidates, dropped)],
    )


def conditions(settings: SelectSettings) -> tuple[Condition | None, Condition | None]:
    """The user's own tests of examples and of RL problems."""
    where, rl_where = settings.where, settings.rl_where
    return (
        Condition("select.where", where, EXAMPLE_ROWS) if where else None,
        Condition("select.rl_where", rl_where, PROBLEM_ROWS) if rl_where else None,
    )


def _route(
    corpus: Draft, rated: pl.DataFrame, settings: SelectSettings, warnings: list[str]
) -> pl.DataFrame:
    """Add `sft`, and for a problem that stays out of RL the `filter` and `reason`."""
    outside = difficulty.outside_band(rated, settings)
    if rated.height and outside.all():
        warnings.append("No problem's pass rate lies in `select.rl_band`.")
        # The default band gives way, so that RL can run. One that the user chose stands.
        if settings.rl_band == DEFAULT_BAND:
            outside = ~outside
            warnings[-1] += " All stay in `rl`, but they will give little signal."
    rate = pl.col("pass_rate")
    own: pl.Expr = pl.lit(None, pl.String)
    if condition := conditions(settings)[1]:
        refused = condition.refused(corpus, rated)
        own = pl.col("problem_id").replace_strict(
            refused["id"], refused["reason"], default=None, return_dtype=pl.String
        )
    easy = pl.lit(False) if settings.sft_from is None else rate >= settings.sft_from
    hard = pl.lit(False) if settings.sft_from is None else rate < settings.sft_from
    reasons = {
        "rl_where": own,
        "rl_band": pl.when(outside).then(pl.lit("Its pass rate lies outside the band.")),
        "sft_from": pl.when(easy).then(pl.lit("It is easy enough for SFT alone.")),
    }
    return rated.with_columns(
        filter=pl.coalesce(pl.when(r.is_not_null()).then(pl.lit(n)) for n, r in reasons.items()),
        reason="Left out of RL. " + pl.coalesce(*reasons.values()),
    ).with_columns(sft=~(_IN_RL & hard.fill_null(False)))


def _rules(
    corpus: Draft,
    routed: pl.DataFrame,
    settings: SelectSettings,
    encode: Encode,
    kind: TaskKind,
    named: Collection[str],
    surprise: Callable[[pl.DataFrame], pl.DataFrame] | None,
) -> list[Rule]:
    def own(condition: Condition, examples: pl.DataFrame) -> pl.DataFrame:
        refused = examples.join(condition.refused(corpus, routed), on="id")
        return drops(refused, "where", pl.col("reason"))

    def saved_for_rl(examples: pl.DataFrame) -> pl.DataFrame:
        found = examples.join(routed.filter(~pl.col("sft")), on="problem_id")
        return drops(found, "sft_from", "Its problem is saved for RL.", score=pl.col("pass_rate"))

    def unlikely(examples: pl.DataFrame) -> pl.DataFrame:
        assert surprise is not None
        score = pl.col("surprise")
        found = examples.join(surprise(examples).filter(score > settings.max_surprise), on="id")
        reason = "The policy finds it far less likely than its own samples."
        return drops(found, "surprise", reason, score=score)

    def too_easy(examples: pl.DataFrame) -> pl.DataFrame:
        plain = examples.filter(family="plain")
        solved = routed.join(plain, on="problem_id", how="semi")
        surplus = difficulty.surplus_of_easy(solved, settings.easy_share)
        found = plain.filter(pl.col("problem_id").is_in(surplus.implode()))
        return drops(found, "always_solved", "Its problem is always solved.", score=pl.lit(1))

    condition, curation = conditions(settings)[0], kind.curation
    return [
        *([functools.partial(own, condition)] if condition else []),
        saved_for_rl,
        lambda examples: variety.borrowed(examples, settings, named),
        lambda examples: variety.unproven(examples, settings, named),
        *(functools.partial(rule, settings=settings) for rule in quality.RULES),
        *([functools.partial(quality.wasteful, corpus, curation)] if curation else []),
        *([unlikely] if settings.max_surprise else []),
        *(functools.partial(rule, settings=settings) for rule in variety.RULES),
        too_easy,
        lambda examples: over_budget(corpus, examples, routed, settings, encode, curation),
    ]


def _losses(candidates: pl.DataFrame, dropped: pl.DataFrame) -> list[str]:
    """Warn of each family of examples of which none is left, other than by design."""
    fates = candidates.join(dropped, left_on="id", right_on="subject_id", how="left")
    fates = fates.filter(
        ~pl.col("filter").is_in(["borrowed", "unproven", variety.SURPLUS]).fill_null(False)
    )
    wiped = fates.filter(pl.col("filter").is_not_null().all().over("family"))
    causes = wiped.group_by("family").agg(pl.col("filter").unique().sort()).sort("family")
    return [
        f"Selection dropped every {family} example ({', '.join(filters)}). See `decisions`."
        for family, filters in causes.iter_rows()
    ]
