"""Chat messages, in the spellings of OpenAI, ShareGPT and their kin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from corrigo.storage.readers.columns import structured
from corrigo.storage.readers.rows import Fields

_ROLES = {
    "human": "user",
    "developer": "system",
    "gpt": "assistant",
    "model": "assistant",
    "bot": "assistant",
}


@dataclass(frozen=True, slots=True)
class ChatMessage:
    role: str
    """`system`, `user`, `assistant`, or whatever else the file says, in lower case."""
    text: str
    fields: Fields
    """The message as given, for its tool calls and its thinking."""


def as_chat(value: Any) -> list[ChatMessage] | None:
    """The messages that a value holds, or None if it is no conversation."""
    value = structured(value)
    if not isinstance(value, list) or not value:
        return None
    messages = []
    for item in value:
        role = (item.get("role") or item.get("from")) if isinstance(item, dict) else None
        if not isinstance(role, str):
            return None
        text = _text(item.get("content", item.get("value")))
        messages.append(ChatMessage(_ROLES.get(role.lower(), role.lower()), text, item))
    return messages


def asking_index(messages: Sequence[ChatMessage], *, answered: bool = False) -> int | None:
    """Which message puts the problem.

    In a prompt that is the last of the user's, after any worked examples. In a conversation that
    holds the response it is the first, since tool output often comes back in the user's name.
    """
    asking = [index for index, message in enumerate(messages) if message.role == "user"]
    if not asking:
        return None
    return asking[-1] if messages[-1].role == "user" and not answered else asking[0]


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(text for part in content if (text := _text(part)))
    if isinstance(content, dict):
        return _text(content.get("text") or content.get("content"))
    return "" if content is None else str(content)
