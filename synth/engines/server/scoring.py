"""Score a given text with a server's /completions, in one of two ways.

Any server that echoes the prompt with its log-probabilities can do it in one call. But vLLM then
passes over its prefix cache and reads the whole prompt again. So a short text after a long prompt
is asked of it a token at a time: a call may write only that token, and reports how likely it was.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from corrigo.storage.errors import UserError
from corrigo.synth.engines.chat_template import load_tokenizer, tokens_to_score
from corrigo.synth.engines.protocol import Request, RequestFailed, Scores
from corrigo.synth.engines.server.bodies import COMPLETIONS, Body
from corrigo.synth.engines.server.faults import Fault, Kind
from corrigo.synth.engines.server.replies import reported_usage
from corrigo.synth.engines.server.settings import OpenAISettings

# A call costs a GPU about as much as reading this many tokens, even if its prompt is cached.
_TOKENS_TO_A_CALL = 64

Send = Callable[[Request, Body], Awaitable[Any]]


class Scorer:
    def __init__(self, settings: OpenAISettings, send: Send) -> None:
        self._settings, self._send = settings, send
        self._lock = asyncio.Lock()
        self._tokenizer: Any = None
        self._can_force, self._has_scored = True, False

    async def score(self, request: Request, text: str) -> Scores:
        async with self._lock:
            if self._tokenizer is None:
                self._tokenizer = await asyncio.to_thread(self._load_tokenizer)
        tokens, given = tokens_to_score(self._tokenizer, request, text)
        if given == len(tokens):
            return Scores((), 0)
        request = replace(request, prefix=request.prefix + text)
        short = self._can_force and (len(tokens) - given) * _TOKENS_TO_A_CALL <= given
        try:
            forced = await self._forced(request, tokens, given) if short else None
            scores = forced or await self._echoed(request, tokens, given)
        except Fault as fault:
            if fault.kind in (Kind.NO_ROUTE, Kind.REFUSED) and not self._has_scored:
                raise self._cannot(f"{COMPLETIONS} refuses it ({fault})") from None
            raise RequestFailed(fault.cause) from None
        self._has_scored = True
        return scores

    async def _echoed(self, request: Request, tokens: list[int], given: int) -> Scores:
        reply = await self._send(request, self._body(tokens) | {"echo": True})
        # The token that it goes on to write may follow the prompt's.
        found = _logprobs(reply, "token_logprobs")
        if len(found) - len(tokens) not in (0, 1):
            raise self._cannot(f"{COMPLETIONS} does not give the prompt's log-probabilities")
        return Scores(_numbers(found[given : len(tokens)]), _read(reply, len(tokens)))

    async def _forced(self, request: Request, tokens: list[int], given: int) -> Scores | None:
        """None from a server that does not keep to `allowed_token_ids`, which is vLLM's own."""

        async def ask(place: int) -> tuple[Any, int] | None:
            only = {"allowed_token_ids": [tokens[place]], "return_tokens_as_token_ids": True}
            try:
                reply = await self._send(request, self._body(tokens[:place]) | only)
            except Fault as fault:
                if fault.kind is Kind.REFUSED:
                    return None
                raise
            found = _logprobs(reply, "token_logprobs")
            if not found or _logprobs(reply, "tokens") != [f"token_id:{tokens[place]}"]:
                return None
            return found[0], _read(reply, place)

        # The longest goes first and alone, so that the rest find their prompts in the cache.
        if last := await ask(len(tokens) - 1):
            earlier = await asyncio.gather(*map(ask, range(given, len(tokens) - 1)))
            if len(answers := [*filter(None, earlier), last]) == len(tokens) - given:
                return Scores(_numbers([a[0] for a in answers]), sum(a[1] for a in answers))
        self._can_force = False
        return None

    def _body(self, tokens: list[int]) -> Body:
        plain = {"max_tokens": 1, "temperature": 1, "logprobs": 1}
        return {"model": self._settings.model, "prompt": tokens, **plain}

    def _load_tokenizer(self) -> Any:
        try:
            return load_tokenizer(self._settings.tokenizer or self._settings.model, None)
        except UserError:
            if self._settings.tokenizer:
                raise
            raise self._cannot("no tokenizer is known. Set `tokenizer` to its name") from None

    def _cannot(self, why: str) -> UserError:
        return UserError(
            f"`{self._settings.model}` at {self._settings.urls[0]} cannot score a given text, "
            f"which the recipe asks of it: {why}. vLLM and `engine: transformers` can."
        )


def _logprobs(reply: Any, field: str) -> list[Any]:
    try:
        return list(reply["choices"][0]["logprobs"][field])
    except (TypeError, LookupError):
        return []


def _numbers(values: list[Any]) -> tuple[float, ...]:
    if not all(isinstance(value, int | float) for value in values):
        raise RequestFailed("the reply is malformed: a log-probability is not a number")
    return tuple(map(float, values))


def _read(reply: Any, sent: int) -> int:
    """The prompt's tokens, less those that the server says it had cached."""
    prompt, _ = reported_usage(reply) or (sent, 0)
    try:
        return max(prompt - int(reply["usage"]["prompt_tokens_details"]["cached_tokens"]), 0)
    except (TypeError, LookupError, ValueError):
        return prompt
