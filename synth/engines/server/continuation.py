"""Find out how a server can go on from a partial answer."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from corrigo.storage import spans
from corrigo.storage.errors import UserError
from corrigo.synth.engines.chat_template import begin_turn, load_tokenizer, marks_of, render_prompt
from corrigo.synth.engines.protocol import Request, Sampling
from corrigo.synth.engines.server import bodies
from corrigo.synth.engines.server.bodies import CHAT, COMPLETIONS, Body
from corrigo.synth.engines.server.faults import Fault, Kind
from corrigo.synth.engines.server.replies import read_reply, reported_usage
from corrigo.synth.engines.server.settings import OpenAISettings
from corrigo.synth.tasks.task import chat

PROBE = Request(messages=chat("Say hello."), sampling=Sampling(max_tokens=1), purpose="probe")
_ONE_TOKEN = "The"
# Closing a turn and opening the next takes more tokens than this; the prefix alone takes fewer.
_NEW_TURN = 4

Probe = Callable[[str, Body], Awaitable[Any]]


class Continuation:
    def __init__(self, settings: OpenAISettings, probe: Probe) -> None:
        self._settings, self._probe = settings, probe
        self._lock = asyncio.Lock()
        self._obstacles: dict[str, str | None] = {}
        self._tokenizer: Any = None
        self.echoes = False

    async def prepare(self, request: Request) -> tuple[str, Body]:
        """The route and body that continue the request's prefix."""
        routes = {"chat": [CHAT], "completions": [COMPLETIONS]}.get(self._settings.continuation)
        if routes is None:
            # Thinking templates close or drop a thought that a message leaves open.
            thinks = request.thinking or spans.thinks(request.prefix)
            routes = [COMPLETIONS, CHAT] if thinks else [CHAT, COMPLETIONS]
        for route in routes:
            async with self._lock:
                if route not in self._obstacles:
                    check = self._chat_obstacle if route == CHAT else self._completions_obstacle
                    self._obstacles[route] = await check()
            if self._obstacles[route] is None:
                return route, self._body(route, request)
        raise UserError(
            f"`{self._settings.model}` at {self._settings.urls[0]} cannot continue a partial "
            f"answer, which the recipe asks of it ({request.purpose}): "
            f"{'; '.join(str(self._obstacles[route]) for route in routes)}. Serve the model with "
            "vLLM or llama.cpp, or leave out the methods that continue an answer."
        )

    def rules_out(self, route: str, fault: Fault) -> bool:
        """Take note if a request's fault shows that its route cannot continue any answer."""
        about_prefix = fault.kind is Kind.REFUSED and any(
            word in fault.cause for word in (*bodies.CONTINUE, "prefill", "last message")
        )
        if about_prefix or (route == COMPLETIONS and fault.kind is Kind.NO_ROUTE):
            self._obstacles[route] = f"{route} refuses it ({fault})"
            return True
        return False

    def _body(self, route: str, request: Request) -> Body:
        if route == CHAT:
            return bodies.chat_body(self._settings.model, request)
        prompt = render_prompt(
            self._tokenizer, request.messages, thinking=request.thinking, tools=request.tools
        )
        bos = self._tokenizer.bos_token
        if bos and self._tokenizer("a")["input_ids"][0] == self._tokenizer.bos_token_id:
            prompt = prompt.removeprefix(bos)  # The server's tokenizer adds it again.
        prompt, _ = begin_turn(self._tokenizer, prompt, request.prefix)
        body = bodies.completions_body(self._settings.model, request, prompt)
        if marks_of(self._tokenizer) is not spans.USUAL:
            body["skip_special_tokens"] = False  # Or the end of the thought would be lost.
        return body

    async def _chat_obstacle(self) -> str | None:
        """A server that ignores the request to continue shows it in its count of prompt tokens."""
        if self._settings.continuation == "chat":
            return None
        plain = bodies.chat_body(self._settings.model, PROBE)
        continued = bodies.chat_body(self._settings.model, replace(PROBE, prefix=_ONE_TOKEN))
        # Where a probe fails or its counts say nothing, the real requests will tell.
        with suppress(Fault):
            before = _prompt_tokens(await self._probe(CHAT, plain))
            if before is None:
                return None
            try:
                reply = await self._probe(CHAT, continued)
            except Fault as fault:
                return f"{CHAT} refuses it ({fault})" if fault.kind is Kind.REFUSED else None
            after = _prompt_tokens(reply)
            if after is None or after - before < _NEW_TURN:
                self.echoes = read_reply(reply, PROBE).text.startswith(_ONE_TOKEN)
                return None
            closed = {**plain, "messages": continued["messages"]}
            if _prompt_tokens(await self._probe(CHAT, closed)) == after:
                return f"{CHAT} ignores `continue_final_message` and starts a new turn"
        return None

    async def _completions_obstacle(self) -> str | None:
        name = self._settings.tokenizer or self._settings.model
        try:
            self._tokenizer = await asyncio.to_thread(load_tokenizer, name, None)
        except UserError:
            if self._settings.tokenizer:
                raise
            return f"{COMPLETIONS} needs the chat template, so set `tokenizer` to its Hub name"
        bare = bodies.completions_body(self._settings.model, PROBE, _ONE_TOKEN)
        with suppress(Fault):
            if (_prompt_tokens(await self._probe(COMPLETIONS, bare)) or 0) > _NEW_TURN:
                return f"{COMPLETIONS} puts its prompt in a chat template again, as Ollama does"
        return None


def _prompt_tokens(reply: Any) -> int | None:
    """None from a server that does not count, or keep to the limit, as a real model does."""
    usage = reported_usage(reply)
    return usage[0] if usage and usage[1] <= PROBE.sampling.max_tokens else None
