"""What follows the prompt in a conversation, as segments."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any

from corrigo.storage import spans
from corrigo.storage.readers.chats import ChatMessage
from corrigo.storage.readers.mending import mend
from corrigo.storage.readers.templates import tool_responses
from corrigo.storage.records.segments import Kind, Origin, Role, Segment
from corrigo.synth.tasks.trace import as_turns, exchanges_of, reply, split_inline
from corrigo.synth.tools.calls import FENCE, calls_in, spelt_call
from corrigo.synth.tools.failures import is_failure
from corrigo.synth.tools.react import without_reward

# MathCoder gives the model two more names. A speaker that is not known is never trained on.
_MODEL = frozenset({"assistant", "text", "code"})


def to_segments(messages: Sequence[ChatMessage]) -> tuple[Segment, ...]:
    """The model's turns and the replies. Joined as they are, they make the attempt's response."""
    messages = [*_in_order([one for message in messages for one in _unwrapped(message)])]
    blind = _first_blind(messages)
    messages[blind:] = [replace(message, masked=True) for message in messages[blind:]]
    if messages and messages[-1].role != "tool":
        messages[-1] = replace(messages[-1], text=without_reward(messages[-1].text))
    # A tool that returns nothing has still answered its call.
    written = [(m, text) for m in messages if (text := _written(m)) or m.role == "tool"]
    texts = _as_lines([text for _, text in written])
    segments = (
        segment
        for (message, _), text in zip(written, texts, strict=True)
        for segment in _segments(message, text or "\n")
    )
    return as_turns(exchanges_of(segments))


def as_given(messages: Sequence[ChatMessage]) -> str:
    """The text that an attempt's id is made from. However it is read, this must not change."""

    def spelt(call: Any) -> str:
        return f"<tool_call>\n{json.dumps(call, ensure_ascii=False, default=str)}\n</tool_call>"

    return "".join(_as_lines([text for m in messages if (text := _written(m, spelt))]))


def _as_lines(texts: list[str]) -> list[str]:
    return [text if text.endswith("\n") else f"{text}\n" for text in texts[:-1]] + texts[-1:]


def _unwrapped(message: ChatMessage) -> list[ChatMessage]:
    """Without the tags that a template puts around outputs, or it would put them there twice."""
    if message.role in _MODEL:
        spelt = (
            [(call.name, call.arguments) for call in calls_in(message.text)]
            if message.calls
            else []
        )
        given = [
            (c.name, c.arguments) for call in message.calls for c in calls_in(spelt_call(call))
        ]
        if any(name is None for name, _ in given):  # Whatever the harness replied, it never ran.
            message = replace(message, masked=True)
        # Some logs give a call both in the text and as data.
        return [replace(message, calls=()) if spelt == given else message]
    if outputs := tool_responses(message.text):
        return [replace(message, role="tool", text=output) for output in outputs]
    if message.failed and not is_failure(message.text):
        return [replace(message, text=f"Error: {message.text}")]
    return [message]


def _in_order(messages: list[ChatMessage]) -> Iterator[ChatMessage]:
    """Outputs in the order of their calls. Those of parallel calls are logged as they finish."""
    asked: list[Any] = []
    for is_output, run in groupby(messages, lambda message: message.role == "tool"):
        group = list(run)
        if not is_output:
            asked = [key for message in group for key in message.ids]
        elif all(message.ids and message.ids[0] in asked for message in group):
            group.sort(key=lambda message: asked.index(message.ids[0]))
        yield from group


def _first_blind(messages: list[ChatMessage]) -> int:
    """Where the model starts to act on what the log lacks: a call's output, or a picture."""
    runs = [list(run) for _, run in groupby(messages, lambda message: message.role in _MODEL)]
    start = 0
    for run, replies in pairwise([*runs, []]):
        if any(message.has_media for message in run):
            return start
        asked = [key for message in run if message.role in _MODEL for key in message.ids if key]
        outputs = [message for message in replies if message.role not in (Role.USER, Role.SYSTEM)]
        # One output with no id may answer them all. The last call of a log needs none.
        is_short = len(outputs) < len(asked) and all(any(output.ids) for output in outputs)
        if is_short and (replies or not run[-1].ids):
            return start
        start += len(run)
    return start


def _segments(message: ChatMessage, text: str) -> Iterator[Segment]:
    if message.role in (Role.USER, Role.SYSTEM):
        yield replace(reply(text, Role(message.role)), origin=Origin.TEMPLATE)
    elif message.role not in _MODEL:
        yield reply(text, Role.TOOL)
    else:
        for exchange in split_inline(text):
            yield from replace(exchange, masked=message.masked).segments(Kind.CONTINUATION)


def _written(message: ChatMessage, spelt: Callable[[Any], str] = spelt_call) -> str:
    """A message's text, with the thinking and the tool calls that servers give apart from it."""
    parts = [message.text] if message.text else []
    # MathCoder and other notebook-like traces give a cell as a message of its own.
    if message.role == "code" and not message.text.lstrip().startswith(FENCE):
        parts = [f"{FENCE}python\n{message.text.strip(chr(10))}\n{FENCE}"]
    if message.thinking:
        parts.insert(0, spans.with_thought(message.thinking, ""))
    return mend("\n".join([*parts, *map(spelt, message.calls)]))
