"""Run an event loop so that SIGTERM ends it as cleanly as Ctrl-C does."""

import asyncio
import signal
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

_T = TypeVar("_T")


def run_stoppably(work: Coroutine[Any, Any, _T]) -> _T:
    """Like `asyncio.run`, but a SIGTERM handler runs only after the work has been cancelled.

    Prefect cancels a run with a handler that raises. Inside a loop's callback, that error would be
    logged and forgotten.
    """
    handler = signal.getsignal(signal.SIGTERM)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        return asyncio.run(work)
    received = False

    async def watched() -> _T:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None

        def cancel(*_: object) -> None:
            nonlocal received
            first, received = not received, True
            if first and not loop.is_closed():
                loop.call_soon_threadsafe(task.cancel)

        signal.signal(signal.SIGTERM, cancel)
        return await work

    try:
        return asyncio.run(watched())
    finally:
        signal.signal(signal.SIGTERM, handler)
        if received:
            handler(signal.SIGTERM, None)
