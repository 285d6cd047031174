"""A comparison's dry run: the tokens that it would take, and the gain that it could detect."""

from dataclasses import dataclass

from corrigo.pipelines.comparison.arms import with_defaults
from corrigo.pipelines.comparison.contest import checked_arms, has_choices
from corrigo.pipelines.comparison.problems import named_problems
from corrigo.pipelines.comparison.settings import PLAIN
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.run import checked_build, estimate
from corrigo.storage.stores.store import open_store


@dataclass(frozen=True, kw_only=True)
class Plan:
    tokens: dict[str, int]
    """By arm, the generated tokens that its build alone would still have to pay for."""
    trainings: int
    validation: int
    test: int
    """Problems."""
    replies: int
    reply_tokens: int


def plan(recipe: Recipe, corpus: str, progress: Progress, *, testing: bool = True) -> Plan:
    recipe, store = with_defaults(recipe), open_store(corpus)
    assert recipe.select is not None
    arms, tokens = checked_arms(recipe, store), {}
    for arm in reversed(arms):  # `default` comes last, so that `found` is its estimate.
        with checked_build(arm.recipe, corpus, progress, dry=True, empty=True) as build:
            found = estimate(build)
        tokens[arm.name] = sum(line.completion_tokens for line in found.lines)
    tokens[PLAIN] = max(tokens.values())

    named, choosing = named_problems(recipe, store, progress), has_choices(arms) or not testing
    split = round(found.problems * recipe.select.validation)
    if named.test is None:
        split = min(split, recipe.evaluate.limit or split)
    split //= 2 if choosing and named.validation is None and named.test is None else 1
    validation = choosing * (len(named.validation.problems) if named.validation else split)
    test = testing * (len(named.test.problems) if named.test else split)

    settings = recipe.compare
    tunings = choosing * sum(len(arm.tunings) for arm in arms)
    tested = testing * min(len(arms), 3)
    passes = tested * (1 if settings.split_test else settings.seeds)
    replies = validation * (1 + tunings) + test * (1 + passes)
    replies *= recipe.evaluate.samples if settings.temperature else 1
    return Plan(
        tokens=tokens,
        trainings=tunings + tested * (settings.seeds - choosing),
        validation=validation,
        test=test,
        replies=replies,
        reply_tokens=round(replies * found.reply_length),
    )
