"""One request as tokens: where it starts, what it may write next, and when it has ended."""

import random
from collections.abc import Sequence

from corrigo.synth.engines.chat_template import open_turn
from corrigo.synth.engines.local.constraints import Constraint, Healing, schema_grammar
from corrigo.synth.engines.local.vocabulary import Vocabulary
from corrigo.synth.engines.protocol import Completion, Finish, Request, RequestFailed

# Tokens are decoded together with a few before them, since a token's text can depend on those:
# a leading space, or the first bytes of a character.
_LOOKBACK = 4


class Row:
    def __init__(
        self, request: Request, vocabulary: Vocabulary, context: int, *, tokens: Sequence[int] = ()
    ) -> None:
        """Any `tokens` stand for the request's messages and prefix, and stay as they are."""
        self.sampling = request.sampling
        self.outcome: Completion | RequestFailed | None = None
        self.constraint: Constraint | None = None
        self._vocabulary, self._context, self._seed = vocabulary, context, request.seed()
        self._stops = [stop for stop in self.sampling.stop if stop]
        text, self._opening = ("", "") if tokens else open_turn(vocabulary.tokenizer, request)
        self.tokens = list(tokens) or vocabulary.encode(text)
        self.sampled: list[int] = []
        """With the one that ended the turn."""
        self._prompt_length = len(self.tokens)
        if not 0 < self._prompt_length < context:
            raise RequestFailed(
                f"The prompt has {self._prompt_length} tokens; the model's context and "
                f"`cache_gb` leave room for 1 to {context - 1}."
            )
        self._decode_from = max(0, self._prompt_length - _LOOKBACK)
        self._given = len(vocabulary.decode(self.tokens[self._decode_from :]))
        if request.schema is not None and not (request.thinking or self._opening):
            self.constraint = schema_grammar(vocabulary, request.schema, request.prefix)
        elif request.prefix and not tokens and self._prompt_length > 1:
            healing = Healing(vocabulary, self.tokens[-1])
            if self.tokens[-1] in healing.allowed() and len(healing.allowed()) > 1:
                self.constraint = healing
                self.tokens.pop()
        self.written = 0

    @property
    def settled(self) -> int:
        """How many tokens, from the first, need no logits."""
        return len(self.tokens) - 1

    @property
    def room(self) -> int:
        """How many more tokens the row may write."""
        return min(self.sampling.max_tokens - self.written, self._context - len(self.tokens))

    def uniform(self, attempt: int) -> float:
        """The random number for a token. It hangs on nothing but the request and the position."""
        return random.Random(f"{self._seed} {len(self.tokens)} {attempt}").random()

    def append(self, token: int) -> None:
        healing = isinstance(self.constraint, Healing)
        self.written += 1
        self.sampled.append(token)
        if token in self._vocabulary.ends:
            return self._end(self._text(), Finish.STOP)
        self.tokens.append(token)
        if self.constraint and not self.constraint.take(token):
            self.constraint = None
        if healing and not self._text():
            self.written -= 1
        if self._stops and (found := self._first_stop()):
            return self._end(self._text()[: found[0]], Finish.STOP, found[1])
        if self.room <= 0:
            # The limit may fall inside a character.
            return self._end(self._text().rstrip("\ufffd"), Finish.LENGTH)
        return None

    def _text(self) -> str:
        return self._vocabulary.decode(self.tokens[self._decode_from :])[self._given :]

    def _first_stop(self) -> tuple[int, str] | None:
        reach = _LOOKBACK + max(len(stop.encode()) for stop in self._stops)
        tail = self._vocabulary.decode(self.tokens[-reach:])
        if not any(stop in tail for stop in self._stops):
            return None
        text = self._text()
        return min(((text.find(stop), stop) for stop in self._stops if stop in text), default=None)

    def _end(self, text: str, finish: Finish, stopped_at: str | None = None) -> None:
        self.outcome = Completion(
            text=self._opening + text,
            finish=finish,
            prompt_tokens=self._prompt_length,
            completion_tokens=self.written,
            stopped_at=stopped_at,
        )
