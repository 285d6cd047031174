"""Progress in Prefect's UI: log lines, and a bar for work that takes more than a moment."""

import contextvars
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any, cast
from uuid import UUID

from httpx import HTTPError
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.exceptions import MissingContextError
from prefect.logging import get_logger, get_run_logger

from corrigo.flows.connection import is_watched
from corrigo.pipelines.progress import Progress

_SECONDS_BETWEEN_BARS, _SECONDS_BETWEEN_LINES = 3.0, 30.0


class FlowProgress(Progress):
    """Reports to the flow that is running, and passes everything on to `also`."""

    def __init__(self, also: Progress | None = None) -> None:
        self._also = also or Progress()
        self._work: _Work | None = None

    def start(self, stage: str, total: int | None, tokens: Callable[[], int] | None = None) -> None:
        self._end()
        self._work = _Work(stage, total, tokens or (lambda: 0)) if is_watched() else None
        self._also.start(stage, total, tokens)

    def advance(self, items: int = 1) -> None:
        if self._work:
            self._work.done += items
        self._also.advance(items)

    def finish(self) -> None:
        self._end()
        self._also.finish()

    def note(self, message: str) -> None:
        _logger().info(message)
        self._also.note(message)

    def warn(self, message: str) -> None:
        _logger().warning(message)
        self._also.warn(message)

    def _end(self) -> None:
        work, self._work = self._work, None
        if work:
            work.end()


class _Work:
    """A thread talks to the server, so that a slow one never holds up calls to the model."""

    def __init__(self, stage: str, total: int | None, tokens: Callable[[], int]) -> None:
        self._stage, self._total, self._tokens = stage, total, tokens
        self.done, self._tokens_before, self._started = 0, tokens(), monotonic()
        self._bar: UUID | None = None
        self._over = threading.Event()
        self._thread = threading.Thread(
            target=contextvars.copy_context().run, args=(self._watch,), daemon=True
        )
        self._thread.start()

    def end(self) -> None:
        self._over.set()
        self._thread.join(_SECONDS_BETWEEN_BARS)
        _logger().info(self._status())

    def _watch(self) -> None:
        logged = self._started
        while not self._over.wait(_SECONDS_BETWEEN_BARS):
            self._draw()
            if monotonic() - logged >= _SECONDS_BETWEEN_LINES:
                logged = monotonic()
                _logger().info(self._status())
        if self._bar:
            self._draw()

    def _draw(self) -> None:
        if not self._total:
            return
        percent, text = round(min(100 * self.done / self._total, 100), 1), self._status()
        with suppress(HTTPError):
            if self._bar:
                update_progress_artifact(self._bar, percent, text)
            else:
                self._bar = cast(UUID, create_progress_artifact(percent, description=text))

    def _status(self) -> str:
        seconds, tokens = monotonic() - self._started, self._tokens() - self._tokens_before
        total = f" of {self._total:,}" if self._total else ""
        speed = f", {tokens / seconds:,.0f} tokens/s" if tokens else ""
        return f"{self._stage}: {self.done:,}{total} in {seconds:,.0f} s{speed}"


def _logger() -> Any:
    try:
        return get_run_logger()
    except MissingContextError:
        return get_logger("corrigo")
