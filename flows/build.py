"""The build as a Prefect flow, with a subflow for each stage."""

from collections.abc import Callable
from typing import TypeVar

from prefect import flow

from corrigo.flows.connection import prefect_server
from corrigo.pipelines.build import Build
from corrigo.pipelines.run import planned_stages
from corrigo.pipelines.stages.commit import Outcome, commit_build

_T = TypeVar("_T")


def run_as_flow(build: Build) -> Outcome:
    with prefect_server():
        return _as_flow("build", _stages, build)


def _stages(build: Build) -> Outcome:
    for stage in planned_stages(build.recipe):
        _as_flow(stage.name, stage.run, build)
    return _as_flow("commit", commit_build, build)


def _as_flow(name: str, work: Callable[[Build], _T], build: Build) -> _T:
    # The flow closes over the build, so that Prefect neither serialises nor stores any of it.
    @flow(name=f"corrigo-{name}", persist_result=False)
    def run() -> _T:
        return work(build)

    return run()
