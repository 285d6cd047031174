"""A trace: what the model said and what its tools replied, in turn."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from corrigo.storage import spans
from corrigo.storage.records.segments import Kind, Origin, Role, Segment
from corrigo.synth.tools.calls import FENCE, Call, calls_in, without_calls

HAS_FAILED_CALL = "list_contains([s.kind FOR s IN attempt.turns], 'error')"
"""SQL over a row of `attempts`. `as_turns` gives a failed call that kind."""
STOPPED = "It was stopped, and what it defined is lost."
COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
"""IPython's tracebacks are full of them."""

# `Error: 0.003` is a result, and so is a name such as `StandardError` before a number.
_FAILURE = re.compile(
    r"""Traceback\ \(most\ recent\ call\ last\)
    | (?:^|<\w{1,20}>|^Observation:)[ \t]*(?:[\w.]*\.)?
      (?: (?:[A-Z]\w*)?(?:Error|Exception)(?::\ (?![-+]?[\d.]+(?:e[-+]?\d+)?%?\s*$)|(?<=\w{6})$)
        | KeyboardInterrupt | (?i:(?:code\ )?(?:execution\ )?timed\ out|execution\ failed) )
    | "error":\ ?(?:"[^"]|\{\s*"|true)
    | (?i:\b(?:exit|return)(?:ed\ with)?[\ _]?(?:code|status))"?\ ?[:=]?\ ?-?[1-9]
    """,
    re.VERBOSE | re.MULTILINE,
)
_REFUSAL = re.compile(
    r"\byour answer is (?:wrong|incorrect|not correct)|\bI don't understand your input", re.I
)
_OUTPUT_TAGS = "interpreter|llm-code-output|tool_response|output|result|information|documents"
_INLINE_OUTPUT = re.compile(
    rf"(?:```|</[\w-]+>)\s*?\n?"
    rf"(?P<output>[ \t]*(?:```output\b.*?```|<({_OUTPUT_TAGS})>.*?</\2>)\n?)",
    re.DOTALL,
)
_MARKED_ANSWER = re.compile(r"\\boxed|<(?:answer|solution)>|^(?:####|Answer:)", re.MULTILINE)


@dataclass(frozen=True)
class Exchange:
    said: str
    replies: tuple[Segment, ...] = ()

    @cached_property
    def calls(self) -> list[Call]:
        return calls_in(self.said) if self.replies else []

    @property
    def code(self) -> str:
        return "\n".join(call.code for call in self.calls)

    @property
    def reasoning(self) -> str:
        return self.said[: self.calls[0].start] if self.calls else self.said

    @property
    def output(self) -> str:
        return "".join(reply.text for reply in self.replies)

    @cached_property
    def failed(self) -> bool:
        return bool(self.calls) and any(is_failure(reply.text) for reply in self.replies)

    @property
    def refused(self) -> bool:
        """Whether a harness turned down what was said, as MINT's does a wrong answer."""
        return _REFUSAL.search(self.output) is not None

    def segments(self, kind: Kind = Kind.CONTINUATION) -> tuple[Segment, ...]:
        train = kind != Kind.ERROR and not self.refused
        said = Segment(text=self.said, kind=kind, origin=Origin.POLICY, train=train)
        return (said, *self.replies) if self.said else self.replies


def is_failure(output: str) -> bool:
    """Whether a tool's output reports an execution error. Imported traces have only the text."""
    return _FAILURE.search(COLOURS.sub("", output)) is not None


def reply(text: str, role: Role) -> Segment:
    return Segment(text=text, role=role, kind=Kind.TOOL_OUTPUT, origin=Origin.TOOL, train=False)


def inline_reply(output: str) -> Segment:
    """An output as a block inside the assistant's turn."""
    return reply(f"{FENCE}output\n{output.replace(FENCE, 3 * chr(39))}\n{FENCE}\n", Role.ASSISTANT)


def exchanges_of(turns: Iterable[Segment]) -> list[Exchange]:
    found: list[Exchange] = []
    for turn in turns:
        if turn.kind is Kind.TOOL_OUTPUT:
            last = found.pop() if found else Exchange("")
            found.append(replace(last, replies=(*last.replies, turn)))
        elif found and not found[-1].replies:
            found[-1] = Exchange(found[-1].said + turn.text)
        else:
            found.append(Exchange(turn.text))
    return found


def as_turns(exchanges: Iterable[Exchange]) -> tuple[Segment, ...]:
    """An attempt's `turns`. A call that failed is masked, as a wrong step is."""
    return tuple(
        segment
        for exchange in exchanges
        for segment in exchange.segments(Kind.ERROR if exchange.failed else Kind.CONTINUATION)
    )


def split_inline(text: str) -> list[Exchange]:
    """A single turn that holds its tools' outputs, as ToRA's and ReTool's traces do."""
    found, start = [], 0
    for match in _INLINE_OUTPUT.finditer(text):
        said = text[start : match.start("output")]
        if (calls := calls_in(said)) and not said[calls[-1].end :].strip():
            found.append(Exchange(said, (reply(match["output"], Role.ASSISTANT),)))
            start = match.end()
    return [*found, Exchange(text[start:])] if text[start:] or not found else found


def cut(turns: Iterable[Segment], length: int) -> tuple[Segment, ...]:
    """The first so many characters of a trace as a prefix, each with the mask that it had."""
    kept = []
    for turn in turns:
        if text := turn.text[: max(length, 0)]:
            kind = Kind.TOOL_OUTPUT if turn.kind is Kind.TOOL_OUTPUT else Kind.PREFIX
            kept.append(replace(turn, text=text, kind=kind))
        length -= len(turn.text)
    return tuple(kept)


def resume_point(exchanges: list[Exchange], length: int) -> tuple[list[Exchange], str]:
    """The whole exchanges before a cut, and the words after them. A call goes with its output."""
    history: list[Exchange] = []
    for exchange in exchanges:
        size = len(exchange.said + exchange.output)
        if length < size or exchange.failed or not exchange.replies:
            opening = exchange.reasoning[:length].rstrip(" ")
            # Servers that need native calls cannot continue a turn.
            return history, "" if exchange.calls and exchange.calls[0].native else opening
        history.append(exchange)
        length -= size
    return history, ""


@dataclass(frozen=True)
class Episode:
    """All that followed the prompt, as a kind's `judge` sees it."""

    response: str
    turns: Sequence[Segment] | None = None
    truncated: bool = False
    prompt_tokens: int = 0
    completion_tokens: int = 0
    meta: str = "{}"
    """An imported attempt's other columns, as JSON."""

    @cached_property
    def exchanges(self) -> list[Exchange]:
        return exchanges_of(self.turns or ())

    @cached_property
    def words(self) -> str:
        """The model's own: neither a tool's output nor a call is its answer."""
        if not any(exchange.replies for exchange in self.exchanges):
            return self.response
        words = [without_calls(exchange.said) for exchange in self.exchanges]
        text, last = "\n".join(words), self.exchanges[-1]
        # What leads up to a call is a plan, and its last number is no answer.
        on_call = last.calls or not words[-1].strip() or last.said.rstrip().endswith("</execute>")
        return "" if on_call and not _MARKED_ANSWER.search(text) else text

    @cached_property
    def said(self) -> str:
        """Its words without its thinking."""
        return spans.said(self.words)
