"""A whole build, stage by stage."""

import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from corrigo.pipelines.ahead import Ahead
from corrigo.pipelines.build import Build, start_build
from corrigo.pipelines.checks import validate_checks
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.commit import Outcome, commit_build
from corrigo.storage.history.manifest import Input, Shards
from corrigo.storage.history.versions import check_tag_name
from corrigo.storage.stores.store import open_store
from corrigo.synth.verifier.verifier import open_kind

if TYPE_CHECKING:
    from corrigo.pipelines.dry_run import Estimate


@dataclass(frozen=True)
class Stage:
    name: str
    run: Callable[[Build], None]
    check: Callable[[Recipe], None] | None
    run_by_problem: Callable[[Build], None]
    """For running ahead: `run`, less any part that looks at all the problems together."""


def planned_stages(recipe: Recipe) -> list[Stage]:
    """The stages that a recipe asks for. The others' libraries are never imported."""
    wanted = {
        "ingest": True,
        "overrides": recipe.overrides,
        "verify": True,
        "screen": recipe.screen,
        "generate": recipe.generate,
        "adjudicate": recipe.verify.teacher or None,
        "diagnose": recipe.diagnose,
        "correct": recipe.correct,
        "notes": recipe.notes,
        "guide": recipe.notes,
        "reformulate": recipe.reformulate,
        "select": recipe.select,
    }
    modules = {
        name: importlib.import_module(f"corrigo.pipelines.stages.{name}")
        for name, section in wanted.items()
        if section is not None
    }
    return [
        Stage(name, m.run, getattr(m, "check", None), getattr(m, "run_by_problem", m.run))
        for name, m in modules.items()
    ]


@contextmanager
def checked_build(
    recipe: Recipe,
    corpus: str | os.PathLike[str],
    progress: Progress | None = None,
    *,
    dry: bool = False,
    empty: bool = False,
) -> Iterator[Build]:
    """Start a build, once its files, settings and models have been found in order."""
    for stage in planned_stages(recipe):
        if stage.check:
            stage.check(recipe)
    if (warning := open_kind(recipe.task).check()) and progress:
        progress.warn(warning)
    if recipe.tag is not None:
        check_tag_name(recipe.tag)
    validate_checks(open_store(corpus), recipe.checks, recipe.tag)
    with start_build(recipe, corpus, progress, dry=dry, empty=empty) as build:
        yield build


def run_stages(
    build: Build,
    step: Callable[[str, Callable[[], Any]], Any] = lambda _, work: work(),
    workers: AbstractContextManager[None] | None = None,
) -> Outcome:
    """`step` runs each stage, given its name, and may do so again if it fails."""
    stages = planned_stages(build.recipe)
    ahead = Ahead(build, {stage.name: stage.run_by_problem for stage in stages})
    with workers or nullcontext(), closing(ahead):
        for stage in stages:
            found = {**build.draft.shards}, [*build.inputs]
            step(stage.name, partial(_afresh, stage, build, ahead, *found))
    outcome: Outcome = step("commit", partial(commit_build, build))
    return outcome


def _afresh(stage: Stage, build: Build, ahead: Ahead, shards: Shards, inputs: list[Input]) -> None:
    """Each try starts from the draft as the stage found it. The journal makes that cheap."""
    build.draft.shards, build.inputs = dict(shards), list(inputs)
    with ahead.during(stage.name):
        stage.run(build)


def run_build(
    recipe: Recipe,
    corpus: str | os.PathLike[str],
    progress: Progress | None = None,
    run: Callable[[Build], Outcome] = run_stages,
) -> Outcome:
    """The way in for every build. A flow passes a `run` that puts Prefect around `run_stages`."""
    with checked_build(recipe, corpus, progress) as build:
        return run(build)


def estimate_build(build: Build) -> str:
    return estimate(build).render()


def estimate(build: Build) -> "Estimate":
    """Read and screen the problems, then say what the rest would ask of the models."""
    from corrigo.pipelines.dry_run import dry_run

    for stage in planned_stages(build.recipe):
        if stage.name in ("ingest", "overrides", "screen"):
            stage.run(build)
    return dry_run(build)
