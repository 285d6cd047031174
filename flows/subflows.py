"""Run a closure as a named flow."""

from collections.abc import Callable
from typing import TypeVar

from prefect import flow

_T = TypeVar("_T")


def as_flow(name: str, work: Callable[[], _T]) -> _T:
    """Run `work` as the flow `corrigo-<name>`: a subflow, if another flow is running."""

    # The flow has no parameters, so Prefect neither serialises nor stores what `work` closes over.
    @flow(name=f"corrigo-{name}", persist_result=False)
    def run() -> _T:
        return work()

    return run()
