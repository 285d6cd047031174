"""A trace: what the model said and what its tools replied, in turn."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from corrigo.storage import spans
from corrigo.storage.records.segments import Kind, Origin, Role, Segment
from corrigo.synth.tools import react
from corrigo.synth.tools.calls import FENCE, PYTHON, Call, calls_in, without_calls
from corrigo.synth.tools.failures import is_failure as is_failure

HAS_FAILED_CALL = "list_contains([s.kind FOR s IN attempt.turns], 'error')"
"""SQL over a row of `attempts`. `as_turns` gives a failed call that kind."""
STOPPED = "It was stopped, and what it defined is lost."

_REFUSAL = re.compile(
    r"\byour answer is (?:wrong|incorrect|not correct)|\bI don't understand your input"
    r"|\bMy previous action is invalid",
    re.I,
)
_OUTPUT_TAGS = "interpreter|llm-code-output|tool_response|output|result|information|documents"
_OUTPUT_SIGNS = (
    "```output",
    "<|begin_",
    "My previous action",
    *(f"<{tag}>" for tag in _OUTPUT_TAGS.split("|")),
)
# Search-R1 cuts long results, closing tag and all, and answers a turn with no call in fixed words.
_INLINE_OUTPUT = re.compile(
    rf"""(?:```|</[\w-]+>|<\|end_\w+\|>)\s*?\n?(?P<output>[ \t]*(?:
        ```output\b.*?```
      | <(?P<tag>{_OUTPUT_TAGS})>(?:(?!</search>\s*<information>).)*?</(?P=tag)>
      | <\|begin_(?P<name>search_result|of_documents)\|>.*?(?:<\|end_(?P=name)\|>|\Z)
      | <(?:information|tool_response)>.*?(?={spans.OPENS}|<search>|<answer>|\Z)
    )\n?)
    | (?P<notice>My\ previous\ action\ is\ invalid\.\ .{{0,300}}?Let\ me\ try\ again\.\n?)
    | (?P<late><(?P<found>information|tool_response)>(?:(?!<(?P=found)>).)*?</(?P=found)>\n?
      | <\|begin_(?P<pages>search_result|of_documents)\|>(?:(?!<\|).)*<\|end_(?P=pages)\|>\n?)""",
    re.DOTALL | re.VERBOSE,
)
_MARKED_ANSWER = re.compile(
    rf"\\boxed|<(?:answer|solution)>|^(?:####|(?:Final )?Answer:)|{react.FINISH.pattern}",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Exchange:
    said: str
    replies: tuple[Segment, ...] = ()
    masked: bool = False
    """Whether its log says that it is only context, as `weight: 0` does."""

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
        # What a tool returns may quote anything.
        is_tools = self.calls and self.calls[0].name != PYTHON
        return not is_tools and _REFUSAL.search(self.output) is not None

    def segments(self, kind: Kind = Kind.CONTINUATION) -> tuple[Segment, ...]:
        train = kind != Kind.ERROR and not (self.masked or self.refused)
        said = Segment(text=self.said, kind=kind, origin=Origin.POLICY, train=train)
        return (said, *self.replies) if self.said else self.replies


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
            continue
        before = found.pop() if found and not found[-1].replies else Exchange("")
        masked = before.masked or (turn.kind is Kind.CONTINUATION and not turn.train)
        found.append(Exchange(before.said + turn.text, masked=masked))
    return found


def as_turns(exchanges: Iterable[Exchange]) -> tuple[Segment, ...]:
    """An attempt's `turns`. A call that failed is masked, as a wrong step is."""
    return tuple(
        segment
        for exchange in exchanges
        for segment in exchange.segments(Kind.ERROR if exchange.failed else Kind.CONTINUATION)
    )


def split_inline(text: str) -> list[Exchange]:
    """A single turn that holds its tools' outputs, as ToRA's, Search-R1's and ReAct's logs do."""
    found, start = [], 0
    for begin, end in [*_tagged_outputs(text)] or react.observations(text):
        found.append(Exchange(text[start:begin], (reply(text[begin:end], Role.ASSISTANT),)))
        start = end
    return [*found, Exchange(text[start:])] if text[start:] or not found else found


def _tagged_outputs(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    # Most replies have none, and these plain words are far quicker to look for.
    for match in (
        _INLINE_OUTPUT.finditer(text) if any(map(text.__contains__, _OUTPUT_SIGNS)) else ()
    ):
        begin = match.start(match.lastgroup or 0)
        said = text[start:begin]
        calls = calls_in(said)
        # Results are known by their tags, even where words or other results stand before them.
        is_result = match["late"] or (match["tag"] or "") in ("information", "tool_response")
        follows = calls and (is_result or not said[calls[-1].end :].strip())
        if follows or match["notice"] or (start and is_result):
            yield begin, match.end()
            start = match.end()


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


def _ends_on_call(said: str) -> bool:
    """A block of code at the very end may be the answer itself."""
    last = next(reversed(calls_in(said)), None)
    is_call = last and (last.name != PYTHON or last.native or last.text.startswith("<execute>"))
    return bool(last and is_call and not said[last.end :].strip())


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
        on_call = last.calls or not words[-1].strip() or _ends_on_call(last.said)
        return "" if on_call and not _MARKED_ANSWER.search(text) else text

    @cached_property
    def said(self) -> str:
        """Its words without its thinking."""
        return spans.said(self.words)
