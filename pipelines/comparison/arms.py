"""The arms of a comparison, each as the recipes that it may be trained with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

from corrigo.filters.settings import SelectSettings
from corrigo.pipelines.comparison.settings import DEFAULT, PLAIN
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.recipe.files import changed_recipe
from corrigo.storage.errors import UserError
from corrigo.train.settings import SftSettings, TrainSettings

# Arms that differed in these would not start from one model, or would not face one test.
_SHARED = (
    *("policy", "task", "verify", "evaluate", "compare"),
    *("train.model", "train.output", "select.validation", "select.seed"),
)
_BEYOND_SAMPLING = ("diagnose", "correct", "notes", "reformulate")


@dataclass(frozen=True)
class Tuning:
    values: Mapping[str, Any]
    """Those of `compare.tune` that the recipe has taken."""
    recipe: Recipe


@dataclass(frozen=True)
class Arm:
    name: str
    recipe: Recipe
    tunings: tuple[Tuning, ...]


def with_defaults(recipe: Recipe) -> Recipe:
    """Every arm is filtered and trained, even if the recipe does not say how."""
    return recipe.model_copy(
        update={
            "select": recipe.select or SelectSettings(),
            "train": recipe.train or TrainSettings(sft=SftSettings()),
        }
    )


def arms_of(recipe: Recipe) -> list[Arm]:
    """The arms that are trained. `plain` comes last, since the others set its budget."""
    arms = [_arm(DEFAULT, recipe, {})]
    for name, changes in recipe.compare.arms.items():
        where = f"The arm `{name}`"
        changed = with_defaults(changed_recipe(recipe, changes, where))
        _require_shared(recipe, changed, where)
        arms.append(_arm(name, changed, changes))
    arms.append(_arm(PLAIN, _rejection_sampling(recipe), {}))
    for path in recipe.compare.tune:
        if not any(_has_section(arm.recipe, path) for arm in arms):
            raise UserError(f"`compare.tune` names `{path}`, and no arm has that section.")
    return arms


def seeded(recipe: Recipe, seed: int) -> Recipe:
    assert recipe.train is not None
    changes = {f"train.{stage}.seed": seed for stage in recipe.train.stages()}
    return changed_recipe(recipe, changes, "The recipe")


def _rejection_sampling(recipe: Recipe) -> Recipe:
    """It learns from right samples alone, and from RL if the recipe has that."""
    changes: dict[str, Any] = dict.fromkeys(_BEYOND_SAMPLING)
    changes |= {"select.pairs": 0, "train.sft.mix": None, "train.dpo": None}
    if recipe.select and not recipe.select.per_problem:
        changes["select.per_problem"] = SelectSettings().per_problem
    if recipe.generate:
        changes |= {"generate.samples": recipe.generate.rounds()[0], "generate.adaptive": None}
    return changed_recipe(recipe, changes, f"The arm `{PLAIN}`")


def _arm(name: str, recipe: Recipe, own: Mapping[str, Any]) -> Arm:
    # An arm's version is a trial, so it moves no tag and need not meet the checks.
    recipe = recipe.model_copy(update={"tag": None, "checks": {}, "runner": "local"})
    return Arm(name, recipe, tuple(_tunings(recipe, {*_paths(own)})))


def _paths(changes: Mapping[str, Any], section: str = "") -> Iterator[str]:
    for key, value in changes.items():
        yield f"{section}{key}"
        if isinstance(value, Mapping):
            yield from _paths(value, f"{section}{key}.")


def _tunings(recipe: Recipe, fixed: set[str]) -> Iterator[Tuning]:
    """A setting is passed over where the arm fixes it, or lacks its stage."""
    tried = {
        path: values
        for path, values in recipe.compare.tune.items()
        if path not in fixed and _has_section(recipe, path)
    }
    for chosen in product(*tried.values()):
        values = dict(zip(tried, chosen, strict=True))
        tuned = changed_recipe(recipe, values, "`compare.tune`")
        _require_shared(recipe, tuned, "`compare.tune`")
        yield Tuning(values, tuned)


def _require_shared(recipe: Recipe, changed: Recipe, where: str) -> None:
    for path in _SHARED:
        if _at(recipe, path) != _at(changed, path):
            raise UserError(f"{where} changes `{path}`, which must be the same for all arms.")


def _has_section(recipe: Recipe, path: str) -> bool:
    return _at(recipe, path.rpartition(".")[0]) is not None


def _at(recipe: Any, path: str) -> Any:
    return reduce(lambda section, key: getattr(section, key, None), path.split("."), recipe)
