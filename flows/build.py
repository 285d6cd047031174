"""The build as a Prefect flow, with a subflow for each stage."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from typing import Any

from corrigo.flows.connection import prefect_server
from corrigo.flows.progress import FlowProgress
from corrigo.flows.subflows import as_flow
from corrigo.flows.summary import publish_summary
from corrigo.pipelines.build import Build
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.run import run_stages
from corrigo.pipelines.stages.commit import ChecksFailed, Outcome
from corrigo.storage.errors import UserError


def run_as_flow(build: Build) -> Outcome:
    check_runner(build.recipe)
    with prefect_server():
        return as_flow("build", lambda: run_subflows(build))


def run_subflows(build: Build, *, retries: int = 0, delay: float = 0) -> Outcome:
    """Call this in a flow. A stage is retried, not the build, so one budget covers all tries."""
    if not isinstance(build.progress, FlowProgress):
        build.progress = FlowProgress(build.progress)

    def step(name: str, work: Callable[[], Any]) -> Any:
        return as_flow(name, work, retries=0 if name == "commit" else retries, delay=delay)

    try:
        outcome = run_stages(build, step, _runner(build))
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
