"""An engine that never pays for the same completion or score twice."""

import asyncio
import copy
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from types import TracebackType
from typing import Any, Self, TypeVar

from corrigo.storage.ids import digest
from corrigo.storage.journal import Journal
from corrigo.synth.engines.budget import Meter
from corrigo.synth.engines.protocol import (
    BudgetSpent,
    Completion,
    Engine,
    Finish,
    HasOverhead,
    Request,
    Sampling,
    Scores,
)

_T = TypeVar("_T")
# JSON has no -inf, which a model gives a token that it rules out.
_LEAST_LOGPROB = -1e4


def recorded(journal: Journal, fingerprint: str, request: Request) -> Completion | None:
    return _usable(journal.get(_key(fingerprint, request)), request)


def _usable(entries: list[Any], request: Request) -> Completion | None:
    """The oldest finished completion, or else one cut off no earlier than this request would be."""
    usable = [entry for entry in entries if entry["finish"] == Finish.STOP] or [
        entry for entry in entries if entry["max_tokens"] >= request.sampling.max_tokens
    ]
    if not usable:
        return None
    entry = usable[0]
    return Completion(
        text=entry["text"],
        finish=Finish(entry["finish"]),
        prompt_tokens=entry["prompt_tokens"],
        completion_tokens=entry["completion_tokens"],
        stopped_at=entry["stopped_at"],
    )


@dataclass(slots=True)
class _Call:
    task: asyncio.Task[Any]
    callers: int = 0
    is_dropped: bool = False


class JournaledEngine:
    """Leaving it as a context waits for the calls in flight, or after an error drops them."""

    def __init__(
        self,
        engine: Engine,
        fingerprint: str,
        journal: Journal,
        meter: Meter,
        *,
        drops_unwanted: bool = False,
    ) -> None:
        """A call whose callers all give up is still paid for and kept, unless `drops_unwanted`."""
        self._engine, self._fingerprint, self._drops_unwanted = engine, fingerprint, drops_unwanted
        self._journal, self._meter = journal, meter
        self._take_overhead = engine.take_overhead if isinstance(engine, HasOverhead) else None
        self._in_flight: dict[object, _Call] = {}
        self._closed = asyncio.Event()

    @property
    def model(self) -> str:
        return self._engine.model

    @property
    def in_flight(self) -> int:
        return len(self._in_flight)

    def counted_by(self, meter: Meter) -> Self:
        """The same engine, with the same calls in flight, for a caller with a meter of its own."""
        twin = copy.copy(self)
        twin._meter = meter
        return twin

    async def complete(self, request: Request) -> Completion:
        completion = await self._replay_or_ask(request)
        self._meter.answered(request, completion)
        return completion

    async def _replay_or_ask(self, request: Request) -> Completion:
        key = _key(self._fingerprint, request)
        if completion := _usable(self._journal.get(key), request):
            self._meter.reused(completion.completion_tokens)
            return completion
        slot = key, request.sampling.max_tokens
        return await self._once(slot, lambda: self._ask(key, request))

    async def score(self, request: Request, text: str) -> Scores:
        # A score is the same whoever asks for it, and however they sample.
        plain = Sampling(max_tokens=1)
        request = replace(request, sampling=plain, purpose="score", sample=0, retry=0, schema=None)
        key = digest(self._fingerprint, request.identity(), text)
        if entries := self._journal.get(key):
            self._meter.reused(0)
            return Scores(tuple(entries[0]["logprobs"]), entries[0]["prompt_tokens"])
        return await self._once(key, lambda: self._score(key, request, text))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, _error: object, _trace: TracebackType | None
    ) -> None:
        self._closed.set()
        calls = [call.task for call in self._in_flight.values()]
        if kind is not None:
            for call in calls:
                call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)

    async def _once(self, slot: object, call: Callable[[], Coroutine[None, None, _T]]) -> _T:
        """Two attempts that share a prefix can ask the same thing at once. They share the call."""

        def ended(task: asyncio.Task[_T]) -> None:
            del self._in_flight[slot]
            if self._take_overhead:
                self._meter.paid(*self._take_overhead())
            if not task.cancelled():
                task.exception()  # If all its callers have gone, asyncio would print it.

        while (shared := self._in_flight.get(slot)) and shared.is_dropped:
            await asyncio.wait([shared.task])
        if self._closed.is_set():
            raise asyncio.CancelledError
        if shared is None:
            shared = self._in_flight[slot] = _Call(asyncio.create_task(call()))
            shared.task.add_done_callback(ended)
        shared.callers += 1
        try:
            result: _T = await asyncio.shield(shared.task)
        finally:
            shared.callers -= 1
            if self._drops_unwanted and not shared.callers:
                shared.is_dropped = shared.task.cancel()
        return result

    async def _score(self, key: str, request: Request, text: str) -> Scores:
        async with self._meter.admit(replace(request, prefix=request.prefix + text)):
            scores = await self._engine.score(request, text)
            self._meter.paid(scores.prompt_tokens, 0, calls=1)
        logprobs = tuple(round(max(value, _LEAST_LOGPROB), 5) for value in scores.logprobs)
        self._journal.put(key, {"logprobs": logprobs, "prompt_tokens": scores.prompt_tokens})
        return Scores(logprobs, scores.prompt_tokens)

    async def _ask(self, key: str, request: Request) -> Completion:
        async with self._meter.admit(request) as admitted:
            completion = await self._engine.complete(admitted)
            self._meter.completed(request, completion)
        limit = admitted.sampling.max_tokens
        self._journal.put(
            key,
            {
                "text": completion.text,
                "finish": completion.finish,
                "prompt_tokens": completion.prompt_tokens,
                "completion_tokens": completion.completion_tokens,
                "stopped_at": completion.stopped_at,
                "max_tokens": limit,
            },
        )
        if completion.finish is Finish.LENGTH and limit < request.sampling.max_tokens:
            raise BudgetSpent("the budget ran out in mid-reply. Raise it, or build again to go on.")
        return completion


def _key(fingerprint: str, request: Request) -> str:
    return digest(fingerprint, request.identity())
