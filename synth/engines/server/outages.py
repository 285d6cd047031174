"""Wait for a server that has answered before, and now fails even a request that it answered."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import monotonic

from corrigo.synth.engines.server.bodies import Body
from corrigo.synth.engines.server.connection import Connection
from corrigo.synth.engines.server.faults import Fault, Kind
from corrigo.synth.engines.server.settings import OpenAISettings

# What a restart can look like, directly or through a gateway.
_SIGNS = frozenset({Kind.UNREACHABLE, Kind.PASSING, Kind.TIMED_OUT, Kind.NO_ROUTE, Kind.NO_MODEL})
PATIENCE = 600.0
_POLL, _REMINDER = 1.0, 60.0
_TRIES_FOR_EACH_SERVER = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Call:
    route: str
    body: Body
    prompt_tokens: int


@dataclass
class Memory:
    """What a build has seen of a server."""

    reached: bool = False
    """It took a connection before the build began."""
    answered: Call | None = None
    """The call with the shortest prompt of those that it has answered."""
    no_thinking: Body | None = None
    """The fields that stop its model from thinking, once they have been looked for."""
    opens_thought: bool = False
    """Its template opens a thought itself, so a reply starts inside one."""

    def may_pass(self, kind: Kind) -> bool:
        """Whether the server has shown that such a fault is not how it always behaves."""
        return kind in _SIGNS if self.answered else self.reached and kind is Kind.UNREACHABLE


# Each stage has backends of its own, and a server's good record outlasts them.
_MEMORIES: dict[tuple[str, ...], Memory] = {}


def memory_of(settings: OpenAISettings) -> Memory:
    return _MEMORIES.setdefault((settings.model, *settings.urls), Memory())


def forget(settings: OpenAISettings) -> None:
    _MEMORIES.pop((settings.model, *settings.urls), None)


class Outages:
    def __init__(
        self, settings: OpenAISettings, connection: Connection, test: Callable[[], Awaitable[None]]
    ) -> None:
        """`test` sends a request that a healthy server answers, and raises its `Fault`."""
        self._urls, self._connection, self._test = settings.urls, connection, test
        self._lock = asyncio.Lock()
        self._down_since: float | None = None
        self._told_at = 0.0
        self.answered_at = self.last_ended_at = float("-inf")

    async def until_over(self) -> None:
        """Hold a request back during an outage."""
        if self._down_since is not None:
            await self.wait_if_down()

    async def wait_if_down(self) -> None:
        """Return once the server has answered. One caller at a time asks it, for all of them."""
        called_at = monotonic()
        async with self._lock:
            while self.answered_at < called_at and (fault := await self._fault()):
                self._note(fault)
                await asyncio.sleep(_POLL)
            if self._down_since is not None:
                now = self.last_ended_at = monotonic()
                log.warning("%s is back after %.0f s.", self._name, now - self._down_since)
                self._down_since = None

    @property
    def _name(self) -> str:
        return ", ".join(self._urls)

    async def _fault(self) -> Fault | None:
        """One fault may be chance, so it takes several to begin an outage."""
        tries = len(self._urls) * _TRIES_FOR_EACH_SERVER if self._down_since is None else 1
        for _ in range(tries):
            try:
                await self._test()
            except Fault as fault:
                if fault.kind in _SIGNS:
                    sign = fault
                    continue
            self.answered_at = monotonic()
            return None
        return sign

    def _note(self, fault: Fault) -> None:
        now = monotonic()
        if self._down_since is None:
            self._down_since, self._told_at = now, float("-inf")
        left = self._down_since + PATIENCE - now
        if left <= 0:
            cause = f"down for {PATIENCE / 60:g} minutes, lately with: {fault}"
            raise self._connection.stop(Fault(Kind.GONE, cause))
        if now - self._told_at >= _REMINDER:
            self._told_at = now
            log.warning(
                "%s has stopped answering (%s). Waiting up to %d min for it to come back.",
                self._name,
                fault,
                max(1, round(left / 60)),
            )
