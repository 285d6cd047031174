"""An episode as tokens. The model goes on from the very ids that it wrote, and is trained on them.

Tokenizing an episode's text again would give other ids wherever the model spelt something in an
unusual way. The episode loop knows only text, so each of its requests is read as the last one, the
part of the reply that the loop kept, and whatever the tools added.
"""

from bisect import bisect_left
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from corrigo.storage.records.segments import Role
from corrigo.synth.engines.chat_template import open_turn
from corrigo.synth.engines.local.pages import common_length
from corrigo.synth.engines.local.vocabulary import Vocabulary
from corrigo.synth.engines.protocol import Completion, Finish, Message, Request, Scores
from corrigo.train.chat_layout import Laid
from corrigo.train.examples import Run
from corrigo.train.masks import Masker

_REPLY = "CorrigoSampledReply"
# A token's text can depend on a few before it: a leading space, or a character's first bytes.
_LOOKBACK = 4


@dataclass(frozen=True, slots=True)
class Draw:
    """A request whose prompt is given as tokens."""

    tokens: list[int]
    request: Request


@dataclass(frozen=True, slots=True)
class Token:
    id: int
    sampled: bool = True
    logprob: float | None = 0.0
    """As vLLM gave it. TRL corrects for how that differs from its own."""


class Transcript:
    """The engine of one episode. `draw` may write too much: all after the end is dropped."""

    def __init__(
        self,
        draw: Callable[[Draw], Awaitable[list[Token]]],
        masker: Masker,
        vocabulary: Vocabulary,
        context: int,
    ) -> None:
        self._draw, self._masker, self._vocabulary = draw, masker, vocabulary
        self._context = context
        self.prompt: list[int] = []
        self._settled: list[Token] = []
        self._reply: list[Token] = []
        """The last one. The next request shows how much of it stays."""
        self._last: Request | None = None
        self._opening = ""

    @property
    def model(self) -> str:
        return str(self._vocabulary.tokenizer.name_or_path)

    @property
    def tokens(self) -> list[Token]:
        """All from the prompt to the last that was sampled. TRL needs at least one."""
        tokens = self._settled + self._reply
        while tokens and not tokens[-1].sampled:
            tokens.pop()
        return tokens or [Token(min(self._vocabulary.ends), sampled=False)]

    async def complete(self, request: Request) -> Completion:
        if self._last is None:
            text, self._opening = open_turn(self._vocabulary.tokenizer, request)
            self.prompt = self._masker.prompt_ids(text)
        else:
            self._go_on(self._last, request)
        self._last, self._reply = request, []
        given = self.prompt + [token.id for token in self._settled]
        if (room := min(request.sampling.max_tokens, self._context - len(given))) > 0:
            limited = replace(request, sampling=replace(request.sampling, max_tokens=room))
            self._reply = (await self._draw(Draw(given, limited)))[:room]
        text = self._text(len(self._reply))
        stop = min((s for s in request.sampling.stop if s in text), key=text.find, default=None)
        if stop:
            text = text.partition(stop)[0]
            del self._reply[self._covering(text + stop) :]
        return Completion(
            text=self._opening + text,
            finish=Finish.STOP if stop or self._ended() else Finish.LENGTH,
            prompt_tokens=len(given),
            completion_tokens=len(self._reply),
            stopped_at=stop,
        )

    async def score(self, request: Request, text: str) -> Scores:
        raise NotImplementedError("an episode only samples")

    def _go_on(self, last: Request, request: Request) -> None:
        """Settle the part of the last reply that `request` holds, and all that follows it."""
        turn, *replies = request.messages[len(last.messages) :] or [None]
        held = (turn.content if turn else request.prefix)[len(last.prefix + self._opening) :]
        wrote = self._text(len(self._reply))
        shared = wrote[: common_length(held, wrote)]
        kept, added, self._opening = self._covering(shared), held[len(shared) :], ""
        if turn:
            # Templates rewrite a finished turn, so only what they put after it is taken.
            messages = (*last.messages, Message(Role.ASSISTANT, _REPLY), *filter(None, replies))
            text, self._opening = open_turn(
                self._vocabulary.tokenizer, replace(request, messages=messages)
            )
            added += text.partition(_REPLY)[2]
            end = self._vocabulary.decode([self._reply[-1].id]) if self._ended() else None
            if end and added.lstrip().startswith(end) and not wrote[len(shared) :].strip():
                kept, added = len(self._reply), added.partition(end)[2]
        ids = self._masker.mask(Laid("", (Run(added, False),), ())).input_ids if added else []
        self._settled += self._reply[:kept] + [Token(id, sampled=False) for id in ids]

    def _ended(self) -> bool:
        return bool(self._reply) and self._reply[-1].id in self._vocabulary.ends

    def _text(self, count: int) -> str:
        """Of so many of the last reply's tokens, short of the end of the turn."""
        before = (self.prompt + [token.id for token in self._settled])[-_LOOKBACK:]
        ids = [token.id for token in self._reply[: min(count, len(self._reply) - self._ended())]]
        return self._vocabulary.decode(before + ids)[len(self._vocabulary.decode(before)) :]

    def _covering(self, start: str) -> int:
        """How many of the last reply's tokens it took to write its `start`."""
        counts = range(len(self._reply))
        return bisect_left(counts, True, key=lambda count: self._text(count).startswith(start))
