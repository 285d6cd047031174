"""The build as a Prefect flow, with a subflow for each stage."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec

from corrigo.flows.connection import prefect_server
from corrigo.flows.progress import FlowProgress
from corrigo.flows.subflows import as_flow
from corrigo.flows.summary import publish_summary
from corrigo.pipelines.build import Build
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.run import Stage, planned_stages
from corrigo.pipelines.stages.commit import ChecksFailed, Outcome, commit_build
from corrigo.storage.errors import UserError


def run_as_flow(build: Build) -> Outcome:
    check_runner(build.recipe)
    with prefect_server():
        return as_flow("build", lambda: run_stages(build))


def run_stages(build: Build, *, retries: int = 0, delay: float = 0) -> Outcome:
    """Call this in a flow. A stage is retried, not the build, so one budget covers all tries."""
    if not isinstance(build.progress, FlowProgress):
        build.progress = FlowProgress(build.progress)
    with _runner(build):
        for stage in planned_stages(build.recipe):
            as_flow(stage.name, _repeatable(stage, build), retries=retries, delay=delay)
    try:
        outcome = as_flow("commit", lambda: commit_build(build))
    except ChecksFailed as failure:
        publish_summary(failure.outcome)
        raise
    publish_summary(outcome)
    return outcome


def check_runner(recipe: Recipe) -> None:
    if recipe.runner == "ray" and not (find_spec("ray") and find_spec("prefect_ray")):
        raise UserError("`runner: ray` needs Ray. In Corrigo's folder: pip install '.[ray]'")


def _runner(build: Build) -> AbstractContextManager[None]:
    if build.recipe.runner == "local":
        return nullcontext()
    from corrigo.flows.ray_workers import spreading_over_ray

    return spreading_over_ray(build)


def _repeatable(stage: Stage, build: Build) -> Callable[[], None]:
    """Each try starts from the draft as the stage found it. The journal makes that cheap."""
    shards, inputs = dict(build.draft.shards), list(build.inputs)

    def run() -> None:
        build.draft.shards, build.inputs = dict(shards), list(inputs)
        stage.run(build)

    return run
