"""The `transformers` engine as the event loop sees it. The model itself runs on another thread."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar, cast

from corrigo.synth.engines.local.checkpoint import Checkpoint, find_checkpoint
from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.protocol import Completion, Request, Scores

if TYPE_CHECKING:
    from corrigo.synth.engines.local.runner import Runner

T = TypeVar("T")

# One thread for all local models: a policy and a teacher take turns, step by step, and each step
# has all the cores.
_MODEL_THREAD = ThreadPoolExecutor(max_workers=1, thread_name_prefix="corrigo-model")


class LocalEngine:
    def __init__(self, settings: TransformersSettings) -> None:
        self._settings = settings
        self._runner: Runner | None = None
        self._driver: asyncio.Task[None] | None = None
        self._closed = threading.Event()
        self._tickets = self.unfinished_tokens = 0
        self._replies: dict[int, asyncio.Future[Completion | Scores]] = {}
        self._arrived: dict[int, tuple[Request, str | None]] = {}
        self._withdrawn: set[int] = set()

    @property
    def model(self) -> str:
        return self._settings.model

    async def complete(self, request: Request) -> Completion:
        return cast(Completion, await self._ask(request, None))

    async def score(self, request: Request, text: str) -> Scores:
        return cast(Scores, await self._ask(request, text))

    async def _ask(self, request: Request, text: str | None) -> Completion | Scores:
        ticket = self._tickets = self._tickets + 1
        reply: asyncio.Future[Completion | Scores] = asyncio.get_running_loop().create_future()
        self._replies[ticket], self._arrived[ticket] = reply, (request, text)
        if self._driver is None or self._driver.done():
            self._driver = asyncio.create_task(self._drive())
        try:
            return await reply
        finally:
            del self._replies[ticket]
            if reply.cancelled() and self._arrived.pop(ticket, None) is None:
                self._withdrawn.add(ticket)

    async def close(self) -> None:
        self._closed.set()
        self._closed = threading.Event()
        for reply in self._replies.values():
            reply.cancel()
        if self._driver:
            self._driver.cancel()
            await asyncio.wait([self._driver])
        self._runner = self._driver = None

    async def _drive(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            while any(not reply.done() for reply in self._replies.values()):
                if self._runner is None:
                    checkpoint = await _detached(self._download)
                    self._runner = await loop.run_in_executor(_MODEL_THREAD, self._load, checkpoint)
                arrived, self._arrived = self._arrived, {}
                withdrawn, self._withdrawn = self._withdrawn, set()
                ended = await loop.run_in_executor(
                    _MODEL_THREAD, self._runner.step, arrived, withdrawn
                )
                self.unfinished_tokens = self._runner.unfinished_tokens()
                for ticket, outcome in ended.items():
                    self._reply(ticket, outcome)
        except Exception as error:
            self._runner, self._arrived = None, {}
            for ticket in self._replies:
                self._reply(ticket, error)
        finally:
            self.unfinished_tokens = 0

    def _reply(self, ticket: int, outcome: Completion | Scores | Exception) -> None:
        if (reply := self._replies.get(ticket)) and not reply.done():
            if isinstance(outcome, Exception):
                reply.set_exception(outcome)
            else:
                reply.set_result(outcome)

    def _download(self) -> Checkpoint:
        checkpoint = find_checkpoint(self._settings.model, self._settings.revision)
        checkpoint.check_generates()
        part: Checkpoint | None = checkpoint
        while part:
            part.weights()
            part = part.base
        return checkpoint

    def _load(self, checkpoint: Checkpoint) -> "Runner":
        from corrigo.synth.engines.local.runner import Runner

        return Runner(checkpoint, self._settings, self._closed)


async def _detached(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but Ctrl-C does not wait for the work to end."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
