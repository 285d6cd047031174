"""Find out how to stop a model from thinking, where the usual field does not reach it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from corrigo.synth.engines.protocol import Completion, Finish, Request
from corrigo.synth.engines.server.bodies import CHAT, Body
from corrigo.synth.engines.server.faults import Fault
from corrigo.synth.engines.server.outages import Memory
from corrigo.synth.engines.server.replies import content_of, thought_apart
from corrigo.synth.engines.server.settings import OpenAISettings

# The first is Ollama's, OpenAI's and Gemini's, and the second DeepSeek's. Neither is sent until it
# is seen to work: some servers refuse them, and some only hide a thought that is still paid for.
_SWITCHES: tuple[Body, ...] = ({"reasoning_effort": "none"}, {"thinking": {"type": "disabled"}})
_CHOSEN_BY = {"reasoning_effort", "reasoning", "thinking", "think", "enable_thinking"}
_TRIAL_TOKENS = 16

log = logging.getLogger(__name__)


class ThinkingSwitch:
    def __init__(
        self, settings: OpenAISettings, memory: Memory, probe: Callable[[str, Body], Awaitable[Any]]
    ) -> None:
        self._model, self._memory, self._probe = settings.model, memory, probe
        self._lock = asyncio.Lock()
        extra = settings.extra_body
        if _CHOSEN_BY & {*extra, *(extra.get("chat_template_kwargs") or ())}:
            memory.no_thinking = {}

    def fields_for(self, request: Request) -> Body:
        return {} if request.thinking else self._memory.no_thinking or {}

    async def would_help(self, body: Body, reply: Any, completion: Completion) -> bool:
        """Whether the reply to `body` thought, and there is now a switch that stops that."""
        only_misfiled = completion.finish is Finish.STOP and not content_of(reply)
        if only_misfiled or not thought_apart(reply):
            return False
        async with self._lock:
            if self._memory.no_thinking is None:
                self._memory.no_thinking = await self._try_each(body)
        return bool(self._memory.no_thinking)

    async def _try_each(self, body: Body) -> Body:
        for switch in _SWITCHES:
            trial = {**body, **switch, "max_tokens": min(_TRIAL_TOKENS, body["max_tokens"])}
            with suppress(Fault):
                reply = await self._probe(CHAT, trial)
                if content_of(reply) and not thought_apart(reply):
                    return switch
        log.warning(
            f"`{self._model}` thinks even when asked not to, and that counts against `max_tokens`. "
            "If its server has a field for this, set it in `extra_body`."
        )
        return {}
