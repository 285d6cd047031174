"""Let a signal stop a build, wherever in it the signal's handler raises its error."""

import asyncio
import signal
import sys
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

_T = TypeVar("_T")


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """Exit by an error, so that the build still stops its servers and closes its accounts."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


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
