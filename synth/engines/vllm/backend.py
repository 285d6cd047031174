"""Send calls to a vLLM server, starting it when needed. Models that share a GPU take turns.

A swap costs a restart, so a model keeps the GPU until it has nothing left to do. Calls to the other
model pile up meanwhile, and go together in its turn.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from time import monotonic
from typing import TypeVar

from corrigo.storage.errors import UserError
from corrigo.synth.engines.protocol import Completion, Request, Scores
from corrigo.synth.engines.server.backend import ServerBackend
from corrigo.synth.engines.server.connection import ServerFailed
from corrigo.synth.engines.vllm.process import Launch, VllmProcess
from corrigo.synth.engines.vllm.settings import VllmSettings

_T = TypeVar("_T")
# A method verifies one reply before it asks for the next. That pause must not end the turn.
_IDLE = 1.0


@dataclass
class _Guest:
    """A model in this process that needs the GPU too."""

    stop: Callable[[], None]
    calls: int = 0
    last_used: float = 0.0


# Each stage has its own backends and event loop, and a server outlives those.
_RUNNING: dict[Launch, VllmProcess] = {}
_GUESTS: dict[Launch, _Guest] = {}


def stop_servers() -> None:
    while _RUNNING:
        _RUNNING.popitem()[1].stop()
    _GUESTS.clear()


@asynccontextmanager
async def gpu_turn(claim: Launch, unload: Callable[[], None]) -> AsyncIterator[None]:
    """Hold a GPU for a model in this process. `unload` is called when a server needs it back."""
    while claim not in _GUESTS:
        if _make_room(claim):
            _GUESTS[claim] = _Guest(unload)
        else:
            await asyncio.sleep(0.25)
    guest = _GUESTS[claim]
    guest.calls += 1
    try:
        yield
    finally:
        guest.calls, guest.last_used = guest.calls - 1, monotonic()


class VllmBackend:
    def __init__(self, settings: VllmSettings) -> None:
        self._settings = settings
        self._launch: Launch | None = None
        self._door = asyncio.Lock()
        self._clients: dict[VllmProcess, ServerBackend] = {}
        self._failure: UserError | None = None

    @property
    def model(self) -> str:
        return self._settings.model

    async def complete(self, request: Request) -> Completion:
        return await self._call(lambda client: client.complete(request))

    async def score(self, request: Request, text: str) -> Scores:
        return await self._call(lambda client: client.score(request, text))

    async def _call(self, ask: Callable[[ServerBackend], Awaitable[_T]]) -> _T:
        async with self._door:
            if self._failure:
                raise self._failure
            try:
                process = await self._take_turn()
            except UserError as error:
                self._failure = error
                raise
        if process not in self._clients:
            client = self._settings.client(f"{process.root}/v1")
            self._clients[process] = ServerBackend(client, process.key)
        process.calls += 1
        try:
            return await ask(self._clients[process])
        except ServerFailed as error:
            self._failure = self._failure or process.failure(f"failed ({error.fault})")
            raise self._failure from None
        finally:
            process.calls, process.last_used = process.calls - 1, monotonic()

    def take_overhead(self) -> tuple[int, int]:
        spent = [client.take_overhead() for client in self._clients.values()]
        return sum(prompt for prompt, _ in spent), sum(completion for _, completion in spent)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()

    async def _take_turn(self) -> VllmProcess:
        launch = self._launch = self._launch or self._settings.launch()
        while launch not in _RUNNING:
            if starting := next((p for p in _RUNNING.values() if not p.healthy), None):
                # vLLM sizes its cache by the memory that is free, so one starts at a time.
                await starting.wait_until_healthy()
            elif _make_room(launch):
                _RUNNING[launch] = VllmProcess(launch, self.model, self._settings.start_timeout)
            else:
                await asyncio.sleep(0.05)
        process = _RUNNING[launch]
        await process.wait_until_healthy()
        return process


def _make_room(launch: Launch) -> bool:
    """Stop whatever crowds a launch, if all of it is idle."""
    holders: dict[Launch, VllmProcess | _Guest] = {**_RUNNING, **_GUESTS}
    rivals = {other: holder for other, holder in holders.items() if launch.crowds(other)}
    if any(r.calls or monotonic() - r.last_used <= _IDLE for r in rivals.values()):
        return False
    if any(not server.healthy for other, server in _RUNNING.items() if other in rivals):
        return False
    for other, rival in rivals.items():
        _RUNNING.pop(other, None)
        _GUESTS.pop(other, None)
        rival.stop()
    return True
