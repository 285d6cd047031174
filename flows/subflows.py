"""Run a closure as a named flow."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from prefect import flow

_T = TypeVar("_T")
# Prefect stores a flow's parameters, and pickles its function for every remote task. The work is
# neither, so nothing that it closes over leaves the process.
_WORK: ContextVar[Callable[[], Any]] = ContextVar("work")


def as_flow(name: str, work: Callable[[], _T], *, retries: int = 0, delay: float = 0) -> _T:
    """Run `work` as the flow `corrigo-<name>`: a subflow, if another flow is running."""
    named = flow(
        name=f"corrigo-{name}",
        flow_run_name=name,
        retries=retries,
        retry_delay_seconds=delay,
        persist_result=False,
    )(_run)
    token = _WORK.set(work)
    try:
        result: _T = named()
    finally:
        _WORK.reset(token)
    return result


def _run() -> Any:
    return _WORK.get()()
