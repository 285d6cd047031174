"""What follows the prompt in a conversation, as segments."""

import json
from collections.abc import Sequence

from corrigo.storage import spans
from corrigo.storage.readers.chats import ChatMessage
from corrigo.storage.readers.mending import mend
from corrigo.storage.records.segments import Kind, Origin, Role, Segment
from corrigo.synth.tasks.trace import as_turns, exchanges_of, split_inline
from corrigo.synth.tools.calls import FENCE

_TOOL_ROLES = frozenset({"tool", "function", "ipython", "observation", "execution"})


def to_segments(messages: Sequence[ChatMessage]) -> tuple[Segment, ...]:
    """The model's turns and the replies. Joined as they are, they make the attempt's response."""
    written = [(message.role, text) for message in messages if (text := _written(message))]
    segments = (
        _segment(role, text if index == len(written) or text.endswith("\n") else f"{text}\n")
        for index, (role, text) in enumerate(written, 1)
    )
    return as_turns(exchanges_of(segments))


def inline_turns(response: str) -> tuple[Segment, ...] | None:
    """The turns of a single text, if it holds calls with their outputs after them."""
    exchanges = split_inline(response)
    return as_turns(exchanges) if exchanges[0].replies else None


def _segment(role: str, text: str) -> Segment:
    if role in _TOOL_ROLES:
        return Segment(
            text=text, role=Role.TOOL, kind=Kind.TOOL_OUTPUT, origin=Origin.TOOL, train=False
        )
    if role in (Role.USER, Role.SYSTEM):
        return Segment(
            text=text, role=Role(role), kind=Kind.TOOL_OUTPUT, origin=Origin.TEMPLATE, train=False
        )
    return Segment(text=text, kind=Kind.CONTINUATION, origin=Origin.POLICY, train=True)


def _written(message: ChatMessage) -> str:
    """A message's text, with the thinking and the tool calls that servers give apart from it."""
    parts = [message.text] if message.text else []
    # MathCoder and other notebook-like traces give a cell as a message of its own.
    if message.role == "code" and not message.text.lstrip().startswith(FENCE):
        parts = [f"{FENCE}python\n{message.text.strip(chr(10))}\n{FENCE}"]
    if message.thinking:
        parts.insert(0, spans.with_thought(message.thinking, ""))
    for call in message.calls:
        spelt = json.dumps(call, ensure_ascii=False, default=str)
        parts.append(f"<tool_call>\n{spelt}\n</tool_call>")
    return mend("\n".join(parts))
