"""What sets one round of a loop apart from the next."""

import json
from collections.abc import Sequence
from typing import Any

from corrigo.pipelines.recipe import Recipe
from corrigo.storage.ids import digest
from corrigo.storage.records.training import Run
from corrigo.synth.engines.budget import Budget
from corrigo.synth.engines.choice import EngineSettings
from corrigo.synth.notes.settings import NotesSettings

# These can change between two runs of one loop.
_OF_NO_CONSEQUENCE: dict[str, Any] = {
    **dict.fromkeys(("budget", "runner", "ray", "checks", "tag"), True),
    "loop": {"patience"},
    **{role: {"concurrency", "base_url", "price"} for role in ("policy", "teacher")},
}


def loop_id(recipe: Recipe) -> str:
    """Defaults are left out, so that a release that adds a key still finds its loops."""
    settings = recipe.model_dump(mode="json", exclude=_OF_NO_CONSEQUENCE, exclude_defaults=True)
    return digest(settings, "notes" in recipe.model_fields_set)[:12]


def recipe_for_round(recipe: Recipe, number: int, policy: EngineSettings, budget: Budget) -> Recipe:
    assert recipe.generate is not None
    changes: dict[str, Any] = {"policy": policy, "budget": budget}
    notes = recipe.notes
    if "notes" not in recipe.model_fields_set and recipe.diagnose is not None:
        notes = NotesSettings()
    if recipe.train is None:
        # The policy stays the same, so only new samples can show new mistakes.
        seed = recipe.generate.seed + number - 1
        changes["generate"] = recipe.generate.model_copy(update={"seed": seed})
    elif notes is not None:
        share = recipe.loop.guidance[min(number, len(recipe.loop.guidance)) - 1]
        notes = notes.model_copy(update={"share": share})
    if recipe.diagnose is not None and "taxonomy" not in recipe.diagnose.model_fields_set:
        fields = {**recipe.diagnose.model_dump(exclude_unset=True), "taxonomy": {}}
        changes["diagnose"] = type(recipe.diagnose).model_validate(fields)
    return recipe.model_copy(update={**changes, "notes": notes})


def budget_left(budget: Budget, done: Sequence[Run]) -> Budget:
    """In a loop, the recipe's budget is for all the builds together."""
    metrics = [json.loads(run.metrics) for run in done]
    left = {
        name: max(0, cap - sum(spent.get(f"build_{name}", 0) for spent in metrics))
        for name, cap in budget.model_dump().items()
        if cap is not None
    }
    return Budget(**left)
