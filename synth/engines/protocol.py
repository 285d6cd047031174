"""What a method sees of a model: a request in, and a completion or scores out."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol, runtime_checkable

from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.ids import digest
from corrigo.storage.records.segments import Role


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    content: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Sampling:
    temperature: float = 0.7
    top_p: float = 1.0
    max_tokens: int = 1024
    seed: int = 0
    stop: tuple[str, ...] = ()
    """Generation ends at the first of these, which is left out of the text."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    messages: tuple[Message, ...]
    prefix: str = ""
    """The start of the assistant's turn. The completion is only what follows it."""
    sampling: Sampling = field(default_factory=Sampling)
    purpose: str
    """What the call is for. Calls that differ only in this draw independent samples."""
    sample: int = 0
    retry: int = 0
    thinking: bool = False
    schema: dict[str, Any] | None = None
    """A JSON schema for the reply. Not every engine can enforce it, so callers still validate."""
    tools: tuple[dict[str, Any], ...] = ()
    """Function declarations in OpenAI's shape. A call comes back in the text as
    `<tool_call>{"name": ..., "arguments": ...}</tool_call>`."""
    _identity: str = field(default="", init=False, repr=False, compare=False)

    def identity(self) -> str:
        """A hash of all that decides the reply, short of the model and the length limit."""
        if self._identity:
            return self._identity
        s = self.sampling
        identity = digest(
            [(m.role, m.content) for m in self.messages],
            self.prefix,
            [float(s.temperature), float(s.top_p), s.seed, s.stop],
            [self.purpose, self.sample, self.retry],
            [self.thinking, self.schema, self.tools],
        )
        object.__setattr__(self, "_identity", identity)
        return identity

    def seed(self) -> int:
        """A seed of this call's own: one seed for all samples would make them identical."""
        return int(self.identity()[:8], 16) >> 1

    def rough_prompt_tokens(self) -> int:
        """The prompt's size with no tokenizer at hand, erring on the high side."""
        texts = [self.prefix, *(m.content for m in self.messages), *map(str, self.tools)]
        # Chat templates frame each message, and many add a system message of their own.
        return 32 + 6 * len(self.messages) + sum(map(rough_tokens, texts))


def rough_tokens(text: str) -> int:
    """Mathematical text has three to four bytes a token."""
    return -(-len(text.encode(errors="replace")) // 3)


class Finish(StrEnum):
    STOP = "stop"
    LENGTH = "length"


@dataclass(frozen=True, slots=True, kw_only=True)
class Completion:
    text: str
    """Thinking, if any, stands first, between tags that `storage.spans` reads."""
    finish: Finish
    prompt_tokens: int
    completion_tokens: int
    stopped_at: str | None = None
    """The stop string that ended it, where the engine can tell."""


@dataclass(frozen=True, slots=True)
class Scores:
    """How likely a model finds a given text."""

    logprobs: tuple[float, ...]
    """Of each of the text's tokens, at temperature 1. One that begins in the prefix is among them.
    The end of the turn is not."""
    prompt_tokens: int
    """How many tokens were read for it, less those that the engine says it had cached."""


class RequestFailed(CorrigoError):
    """One request failed for good. It costs its row; the build goes on."""


class BudgetSpent(CorrigoError):
    """The recipe's budget allows no more calls. The build keeps what it has and ends."""


class Engine(Protocol):
    """A model. It batches across all the calls in flight, so callers simply gather them."""

    @property
    def model(self) -> str: ...

    async def complete(self, request: Request) -> Completion:
        """Raise `RequestFailed` if this call is lost, and `UserError` if all calls would be."""
        ...

    async def score(self, request: Request, text: str) -> Scores:
        """Score `text` as the reply to `request`, after its prefix. Sampling plays no part."""
        ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Identity:
    """Which model an engine's settings lead to."""

    revision: str | None
    """For people: a Hub commit, a hash of local weights, or the recipe's `revision`."""
    fingerprint: str
    """For the journal: covers the name, the weights and the chat template."""


class Unreachable(UserError):
    """A server that cannot be used just now. Work that asks nothing of it can still go on."""

    def __init__(self, message: str, identity: Identity) -> None:
        super().__init__(message)
        self.identity = identity


@runtime_checkable
class HasOverhead(Protocol):
    """An engine that can spend tokens outside any completion: on probes and useless replies."""

    def take_overhead(self) -> tuple[int, int]:
        """The prompt and generated tokens spent so since this was last asked."""
        ...


@runtime_checkable
class ShowsProgress(Protocol):
    """An engine that can see into its calls before they end."""

    unfinished_tokens: int
    """How many the calls in flight have written so far."""


class Backend(Engine, Protocol):
    """An engine as a build holds it. It loads or connects on the first call, in one event loop."""

    async def close(self) -> None:
        """Drop the calls in flight and all that is tied to the loop. Weights may stay loaded."""
        ...
