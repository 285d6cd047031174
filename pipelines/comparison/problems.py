"""The problems that a comparison chooses on, and those that it tests on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.training.problem_sets import ProblemSet, overlapping, problem_set
from corrigo.storage.draft import Draft
from corrigo.storage.errors import UserError
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.stores.store import Store


@dataclass(frozen=True)
class HeldOut:
    """None stands for problems that are still to come from the validation split."""

    validation: ProblemSet | None
    test: ProblemSet | None


def named_problems(recipe: Recipe, store: Store, progress: Progress) -> HeldOut:
    """Read the files first, so that a bad one costs no token."""
    choosing = recipe.evaluate.model_copy(
        update={"problems": recipe.compare.validation, "limit": None}
    )
    recipes = recipe.model_copy(update={"evaluate": choosing}), recipe
    return HeldOut(
        *(problem_set(r, store, None, progress) if r.evaluate.problems else None for r in recipes)
    )


def with_split(named: HeldOut, split: ProblemSet, choosing: bool) -> tuple[ProblemSet, ProblemSet]:
    """The validation split stands in for what is not named. If both need it, each takes half."""
    if named.validation is None and named.test is None and choosing:
        return share(split, 0, 2), share(split, 1, 2)
    validation = (named.validation or split) if choosing else replace(split, problems=[])
    test, seen = named.test or split, {problem.id for problem in validation.problems}
    return validation, replace(test, problems=[p for p in test.problems if p.id not in seen])


def validation_split(
    recipe: Recipe, store: Store, manifest: Manifest, progress: Progress
) -> ProblemSet:
    whole = recipe.evaluate.model_copy(update={"problems": None})
    if recipe.evaluate.problems:
        whole = whole.model_copy(update={"limit": None})
    return problem_set(recipe.model_copy(update={"evaluate": whole}), store, manifest, progress)


def unseen(
    recipe: Recipe, corpora: Sequence[Draft], held: ProblemSet, use: str, progress: Progress
) -> ProblemSet:
    """Without the problems that are like one that any arm trains on. `use` names the set."""
    if seen := overlapping(recipe, corpora, held, progress):
        progress.warn(
            f"{len(seen):,} of the {len(held.problems):,} {use} problems overlap the training "
            f"data, and are left out. One of them: {held.problems[min(seen)].question[:120]!r}."
        )
    problems = [problem for place, problem in enumerate(held.problems) if place not in seen]
    if not problems:
        key = "evaluate.problems" if use == "test" else "compare.validation"
        raise UserError(
            f"There are no {use} problems that are held out. Name some in `{key}`, or raise "
            "`select.validation`."
        )
    return replace(held, problems=problems)


def share(held: ProblemSet, index: int, parts: int) -> ProblemSet:
    """Ids are hashes, so their order deals the problems at random."""
    return replace(held, problems=sorted(held.problems, key=lambda p: p.id)[index::parts])
