"""Turn requests into completions, whatever a server does on the way."""

import asyncio
import logging
import random
from collections.abc import Callable
from dataclasses import replace
from time import monotonic
from typing import Any, TypeVar

from corrigo.synth.engines.protocol import Completion, Request, RequestFailed, Scores
from corrigo.synth.engines.server import bodies
from corrigo.synth.engines.server.bodies import CHAT, COMPLETIONS, Body
from corrigo.synth.engines.server.connection import Connection
from corrigo.synth.engines.server.continuation import PROBE, Continuation
from corrigo.synth.engines.server.faults import Fault, Kind
from corrigo.synth.engines.server.outages import Call, Memory, Outages
from corrigo.synth.engines.server.replies import read_reply, reported_usage, starts_in_thought
from corrigo.synth.engines.server.scoring import Scorer
from corrigo.synth.engines.server.settings import OpenAISettings
from corrigo.synth.engines.server.thinking import ThinkingSwitch

_T = TypeVar("_T")

# What each kind of fault takes from a request's retries. The rest are not retried. A server that
# cannot be reached is no fault of the request: it is waited for, or the build stops.
_COST = {Kind.PASSING: 1.0, Kind.TIMED_OUT: 3.0, Kind.THROTTLED: 1 / 3, Kind.UNREACHABLE: 0.0}
_FIRST_DELAY, _LONGEST_DELAY = 0.1, 5.0
_PROBE_RETRIES = 2
# After so many faults in a row, a request asks whether the server is down.
_FAULTS_BEFORE_DOUBT = 3
# A request may itself be what brings the server down, so it is not sent again without end.
_PARDONS = 3
# So many different prompts failing with no success between them cast doubt on the server.
_SUSPICIOUS = 16

log = logging.getLogger(__name__)


class ServerBackend:
    def __init__(
        self, settings: OpenAISettings, key: str | None, memory: Memory | None = None
    ) -> None:
        """Only with a `memory` is a server that goes down waited for."""
        self._settings, self._memory = settings, memory
        self._connection = Connection(settings, key, self._may_pass)
        self._outages = Outages(settings, self._connection, self._repeat_a_call)
        self._continuation = Continuation(settings, self._probe)
        self._scorer = Scorer(settings, self._send_to_score)
        self._seen = memory or Memory()
        self._thinking = ThinkingSwitch(settings, self._seen, self._probe)
        self._refused: set[str] = set()
        self._failing: set[int] = set()
        self._has_answered = bool(memory and memory.answered)
        self._checking = asyncio.Lock()
        self._overhead = (0, 0)

    @property
    def model(self) -> str:
        return self._settings.model

    async def complete(self, request: Request) -> Completion:
        def read(reply: Any) -> tuple[Any, Completion]:
            echoes = route == CHAT and self._continuation.echoes
            opens = self._seen.opens_thought
            return reply, read_reply(reply, request, echoes=echoes, opens_thought=opens)

        while True:
            if request.prefix:
                route, body = await self._continuation.prepare(request)
            else:
                route, body = CHAT, bodies.chat_body(self.model, request)
            switch = self._thinking.fields_for(request) if route == CHAT else {}
            try:
                reply, completion = await self._send(
                    request, route, body | switch, read, self._settings.retries
                )
            except Fault as fault:
                if request.prefix and self._continuation.rules_out(route, fault):
                    continue
                await self._stop_if_all_would_fail(request, fault)
                raise RequestFailed(fault.cause) from None
            if request.prefix:
                return completion
            self._seen.opens_thought |= starts_in_thought(reply)
            settled = request.thinking or switch
            if settled or not await self._thinking.would_help(body, reply, completion):
                return completion
            self._count_overhead(reply)

    async def score(self, request: Request, text: str) -> Scores:
        return await self._scorer.score(request, text)

    def take_overhead(self) -> tuple[int, int]:
        overhead, self._overhead = self._overhead, (0, 0)
        return overhead

    async def close(self) -> None:
        await self._connection.close()

    async def _send(
        self, request: Request, route: str, body: Body, read: Callable[[Any], _T], retries: float
    ) -> _T:
        allowed, delay, faults, pardons = retries, _FIRST_DELAY, 0, _PARDONS
        while True:
            await self._outages.until_over()
            sent_at = monotonic()
            sent = bodies.adapted(body, self._settings.extra_body, self._refused)
            try:
                result = await self._send_once(request, route, sent, read)
            except Fault as fault:
                if fault.kind is Kind.TOO_LONG and (shorter := bodies.fitted(body, fault.cause)):
                    body = shorter
                    continue
                if fault.kind is Kind.REFUSED:
                    refused = bodies.refused_fields(sent, fault.cause)
                    if refused := refused - self._settings.extra_body.keys():
                        self._do_without(refused, sent)
                        continue
                if fault.kind is not Kind.TOO_LONG:
                    self._failing.add(hash(request.messages))
                may_pass = self._may_pass(fault.kind)
                retries -= _COST.get(fault.kind, 1.0 if may_pass else float("inf"))
                faults += 1
                silent = faults >= _FAULTS_BEFORE_DOUBT and self._outages.answered_at < sent_at
                if may_pass and (silent or retries < 0):
                    await self._outages.wait_if_down()
                if may_pass and pardons and sent_at < self._outages.last_ended_at:
                    retries, pardons, delay = allowed, pardons - 1, _FIRST_DELAY
                if retries < 0:
                    raise
                # The slot is free meanwhile. Jitter keeps the retries from arriving together.
                await asyncio.sleep((fault.retry_after or 0) + delay * random.uniform(0.5, 1))
                delay = min(2 * delay, _LONGEST_DELAY)
            else:
                self._failing.clear()
                self._remember(Call(route, body, request.rough_prompt_tokens()))
                return result

    def _do_without(self, refused: set[str], sent: Body) -> None:
        for name in (refused - self._refused) & {"temperature", "top_p"}:
            if sent[name] != 1:
                log.warning(f"`{self.model}` refuses `{name}`, so it samples at its own default.")
        self._refused |= refused

    def _may_pass(self, kind: Kind) -> bool:
        return self._memory is not None and self._memory.may_pass(kind)

    def _remember(self, call: Call) -> None:
        self._has_answered, self._outages.answered_at = True, monotonic()
        if self._memory is not None:
            known = self._memory.answered or call
            self._memory.answered = min(known, call, key=lambda one: one.prompt_tokens)

    async def _repeat_a_call(self) -> None:
        """Ask for one token of a call that the server has answered, or else of a trivial one."""
        trivial = Call(CHAT, bodies.chat_body(self.model, PROBE), 0)
        call = (self._memory and self._memory.answered) or trivial
        body = {**call.body, "max_tokens": 1}
        sent = bodies.adapted(body, self._settings.extra_body, self._refused)
        self._count_overhead(await self._send_once(PROBE, call.route, sent, _checked))
        self._failing.clear()

    async def _send_once(
        self, request: Request, route: str, body: Body, read: Callable[[Any], _T]
    ) -> _T:
        allowed = request.rough_prompt_tokens() + request.sampling.max_tokens
        reply = await self._connection.post(route, body, allowed)
        if usage := reported_usage(reply):
            self._connection.pacer.refund(allowed - sum(usage))
        try:
            return read(reply)
        except Fault:
            self._count_overhead(reply)
            raise

    async def _send_to_score(self, request: Request, body: Body) -> Any:
        return await self._send(request, COMPLETIONS, body, _checked, self._settings.retries)

    async def _probe(self, route: str, body: Body) -> Any:
        reply = await self._send(PROBE, route, body, _checked, _PROBE_RETRIES)
        self._count_overhead(reply)
        return reply

    def _count_overhead(self, reply: Any) -> None:
        prompt, completion = reported_usage(reply) or (0, 0)
        self._overhead = (self._overhead[0] + prompt, self._overhead[1] + completion)

    async def _stop_if_all_would_fail(self, request: Request, fault: Fault) -> None:
        """Tell bad requests from a bad server by whether it can answer a trivial one."""
        if fault.kind is Kind.NO_ROUTE and not self._has_answered:
            raise self._connection.stop(fault)

        def in_doubt() -> bool:
            never_answers = self._failing and fault.kind in _COST and not self._has_answered
            return bool(never_answers) or len(self._failing) >= _SUSPICIOUS

        async with self._checking:
            if not in_doubt():
                return
            trivial = replace(PROBE, sampling=replace(request.sampling, max_tokens=1))
            try:
                await self._probe(CHAT, bodies.chat_body(self.model, trivial))
            except Fault:
                if in_doubt():
                    raise self._connection.stop(fault) from None


def _checked(reply: Any) -> Any:
    read_reply(reply, PROBE)
    return reply
