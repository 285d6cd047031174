"""A build's one event loop. It has a thread of its own, so calls go on between the stages."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

_T = TypeVar("_T")
_TICK = 0.1


class EventLoop:
    """It starts when it is first used."""

    def __init__(self) -> None:
        self._closed = False
        self._thread: threading.Thread | None = None

    def run(self, work: Coroutine[Any, Any, _T], meanwhile: Callable[[], None] | None = None) -> _T:
        """Wait for `work`, calling `meanwhile` every so often.

        Signals are handled in the waiting thread. An error there cancels the work, and is raised
        once the work has cleared up.
        """
        tasks: list[asyncio.Task[_T]] = []
        ended = threading.Event()

        def start() -> None:
            tasks.append(asyncio.create_task(work))
            tasks[0].add_done_callback(lambda _: ended.set())

        if self._thread is None:
            self._loop = asyncio.new_event_loop()
            self._thread = threading.Thread(target=self._spin, name="corrigo-calls", daemon=True)
            self._thread.start()
        self._loop.call_soon_threadsafe(start)
        try:
            while not ended.wait(_TICK):
                if meanwhile:
                    meanwhile()
        except BaseException:
            self._loop.call_soon_threadsafe(lambda: tasks[0].cancel())
            ended.wait()
            if not tasks[0].cancelled():
                tasks[0].exception()  # Or asyncio would print it.
            raise
        return tasks[0].result()

    def close(self) -> None:
        def stop() -> None:
            self._closed = True
            self._loop.stop()

        if self._thread is not None:
            self._loop.call_soon_threadsafe(stop)
            self._thread.join()

    def _spin(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop):
            while not self._closed:
                # If a task raises one of these, asyncio stores it as any error, but also stops.
                with suppress(KeyboardInterrupt, SystemExit):
                    self._loop.run_forever()
