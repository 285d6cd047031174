"""An engine that never pays for the same completion or score twice."""

import asyncio
import copy
from collections.abc import Callable, Coroutine
from dataclasses import replace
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


class JournaledEngine:
    """Leaving it as a context waits for the calls in flight, or after an error drops them."""

    def __init__(self, engine: Engine, fingerprint: str, journal: Journal, meter: Meter) -> None:
        self._engine, self._fingerprint = engine, fingerprint
        self._journal, self._meter = journal, meter
        self._take_overhead = engine.take_overhead if isinstance(engine, HasOverhead) else None
        self._in_flight: dict[object, asyncio.Task[Any]] = {}
        self._closed = asyncio.Event()

    @property
    def model(self) -> str:
        return self._engine.model

    @property
    def is_asking(self) -> bool:
        return bool(self._in_flight)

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
        calls = list(self._in_flight.values())
        if kind is not None:
            for call in calls:
                call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)

    async def _once(self, slot: object, call: Callable[[], Coroutine[None, None, _T]]) -> _T:
        """Two attempts that share a prefix can ask the same thing at once. They share the call."""

        async def run() -> _T:
            try:
                return await call()
            finally:
                del self._in_flight[slot]
                if self._take_overhead:
                    self._meter.paid(*self._take_overhead())

        if self._closed.is_set():
            raise asyncio.CancelledError
        if slot not in self._in_flight:
            self._in_flight[slot] = asyncio.create_task(run())
            # If all its callers are cancelled, asyncio would print its error as a traceback.
            self._in_flight[slot].add_done_callback(lambda t: t.cancelled() or t.exception())
        result: _T = await asyncio.shield(self._in_flight[slot])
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
