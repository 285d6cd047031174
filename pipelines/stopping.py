"""Run an event loop that the error of a signal handler can stop, wherever it is raised."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

_T = TypeVar("_T")


def run_stoppably(work: Coroutine[Any, Any, _T]) -> _T:
    """Like `asyncio.run`, which would log and forget such an error if it met a callback.

    Prefect cancels a run by raising one on SIGTERM, and only if its own handler is in place.
    """
    interruptions: list[BaseException] = []

    async def watched() -> _T:
        task = asyncio.current_task()
        assert task is not None

        def notice(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
            error = context.get("exception")
            if error is None or isinstance(error, Exception | asyncio.CancelledError):
                loop.default_exception_handler(context)
            else:
                interruptions.append(error)
                task.cancel()

        asyncio.get_running_loop().set_exception_handler(notice)
        return await work

    try:
        return asyncio.run(watched())
    finally:
        if interruptions:
            raise interruptions[0] from None
