"""`corrigo train`: evaluate, then each stage of training with an evaluation after it."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, TypeVar

from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.training.checkpoints import starting_model
from corrigo.pipelines.training.evaluation import Evaluator
from corrigo.pipelines.training.problem_sets import ProblemSet, problem_set
from corrigo.pipelines.training.stages import Trainer, check_training
from corrigo.storage.history import versions
from corrigo.storage.history.integrity import require_intact
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.records.training import Run
from corrigo.storage.stores.store import open_store
from corrigo.synth.tasks.task import Task

_T = TypeVar("_T")
NOTHING_TO_EVALUATE = (
    "The version has no validation problems, so nothing is evaluated. Name some in "
    "`evaluate.problems`, or raise `select.validation` and build again."
)


class Step(Protocol):
    """Runs one named piece of work. A flow puts a subflow around it."""

    def __call__(self, name: str, work: Callable[[], _T], /) -> _T: ...


def directly(name: str, work: Callable[[], _T], /) -> _T:
    return work()


def train(
    recipe: Recipe, corpus: str, at: str, progress: Progress, step: Step = directly
) -> list[Run]:
    store = open_store(corpus)
    manifest = versions.resolve(store, at)
    require_intact(store, manifest.shards())
    recipe = as_built(recipe, manifest, progress)
    settings, model = check_training(recipe, store), starting_model(recipe, manifest)
    if recipe.task.kind_class().rewarded:
        tested = ProblemSet("", [])
        progress.warn("Recorded rewards cannot judge new episodes, so nothing is evaluated.")
    elif not (tested := problem_set(recipe, store, manifest, progress)).problems:
        progress.warn(NOTHING_TO_EVALUATE)
    shared: dict[str, Any] = {"recipe": recipe, "progress": progress}
    evaluator = Evaluator(**shared, corpus=corpus, version=manifest.name, tested=tested)
    trainer = Trainer(**shared, store=store, manifest=manifest)
    runs: list[Run] = []

    def evaluate(after: str, checkpoint: str | None) -> None:
        if tested.problems:
            base = runs[0] if runs else None
            work = partial(evaluator.evaluate, model, against=base, checkpoint=checkpoint)
            runs.append(step("evaluate", partial(work, after=after)))

    with trainer.scratch() as scratch:
        # All stages' rows first: one that has none should not come to light hours from now.
        prepared = [trainer.prepare(stage, model, scratch) for stage in settings.stages()]
        evaluate("base", None)
        for rows in prepared:
            run, model = step(rows.stage, partial(trainer.fit, rows, model))
            runs.append(run)
            evaluate(rows.stage, run.checkpoint)
    return runs


def as_built(recipe: Recipe, manifest: Manifest, progress: Progress) -> Recipe:
    """The recipe with the version's task, whose prompts the version's rows hold."""
    task = Task.model_validate(manifest.recipe.get("task") or {})
    if "task" in recipe.model_fields_set and recipe.task != task:
        progress.warn(f"`task` differs from the one that built {manifest.name}, which is used.")
    return recipe.model_copy(update={"task": task})
