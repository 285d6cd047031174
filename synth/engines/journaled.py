"""An engine that never pays for the same completion twice."""

import asyncio
from dataclasses import dataclass

from corrigo.storage.ids import digest
from corrigo.storage.journal import Journal
from corrigo.synth.engines.protocol import Completion, Engine, Finish, Request


@dataclass
class Tally:
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reused_calls: int = 0
    reused_tokens: int = 0


class JournaledEngine:
    def __init__(self, engine: Engine, fingerprint: str, journal: Journal, tally: Tally) -> None:
        self._engine, self._fingerprint = engine, fingerprint
        self._journal, self._tally = journal, tally
        self._in_flight: dict[tuple[str, int], asyncio.Task[Completion]] = {}

    @property
    def model(self) -> str:
        return self._engine.model

    async def complete(self, request: Request) -> Completion:
        key = digest(self._fingerprint, request.identity())
        limit = request.sampling.max_tokens
        if recorded := self._recorded(key, limit):
            self._tally.reused_calls += 1
            self._tally.reused_tokens += recorded.completion_tokens
            return recorded
        # Two attempts that share a prefix can ask the same thing at once; they share the answer.
        if (key, limit) not in self._in_flight:
            self._in_flight[key, limit] = asyncio.create_task(self._ask(key, request))
        return await asyncio.shield(self._in_flight[key, limit])

    def _recorded(self, key: str, limit: int) -> Completion | None:
        """The oldest finished completion, or else one cut off no earlier than this limit would."""
        entries = self._journal.get(key)
        usable = [entry for entry in entries if entry["finish"] == Finish.STOP] or [
            entry for entry in entries if entry["max_tokens"] >= limit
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

    async def _ask(self, key: str, request: Request) -> Completion:
        limit = request.sampling.max_tokens
        try:
            completion = await self._engine.complete(request)
        finally:
            del self._in_flight[key, limit]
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
        self._tally.calls += 1
        self._tally.prompt_tokens += completion.prompt_tokens
        self._tally.completion_tokens += completion.completion_tokens
        return completion
