"""Chat messages, in the spellings of OpenAI, Anthropic, ShareGPT and their kin."""

import json
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from corrigo.storage.readers.columns import structured
from corrigo.storage.readers.names import plain_name
from corrigo.storage.readers.rows import Fields
from corrigo.storage.readers.templates import read_template

_THINKING = ("reasoning_content", "reasoning", "thinking")
_ROLES = {
    "human": "user",
    "developer": "system",
    "gpt": "assistant",
    "model": "assistant",
    "bot": "assistant",
    "ai": "assistant",
    "agent": "assistant",
    "customer": "user",
    "function": "tool",
    "ipython": "tool",
}
_LANGCHAIN_TYPES = ("system", "human", "ai", "tool")
_CALLERS = ("function_call", "tool_call")
"""ShareGPT's speakers whose text is a call as JSON."""
_CALL_IDS = ("tool_use_id", "toolUseId", "toolCallId")
_MEDIA = frozenset(
    "source image image_url input_audio mimeType file file_id file_data".split()  # noqa: SIM905
)
"""The keys under which a chunk holds a picture, a sound or a file."""


@dataclass(frozen=True, slots=True)
class ChatMessage:
    role: str
    """`system`, `user`, `assistant`, or whatever else the file says, in lower case."""
    text: str
    thinking: str = ""
    """Thinking that came apart from the text, in a field or in chunks of its own."""
    calls: tuple[Any, ...] = ()
    """Tool calls, each with its `name` and `arguments`."""
    closed: bool = True
    """False for the turn that a rendered prompt leaves to the model. Its text is a prefill."""
    ids: tuple[Any, ...] = ()
    """Of its calls, or of the call that it answers."""
    masked: bool = False
    """Whether it is marked as not to be trained on."""
    failed: bool = False
    """Whether a tool's output is marked as an error."""
    has_media: bool = False
    """Whether a tool's output or a user's message held more than text, such as a screenshot."""


def as_chat(value: Any) -> list[ChatMessage] | None:
    """The messages that a list or a rendered chat holds, or None if it is no conversation."""
    value = structured(value)
    if isinstance(value, str):
        turns = read_template(value) or ()
        return [ChatMessage(role, text, closed=closed) for role, text, closed in turns] or None
    if not isinstance(value, list) or not value:
        return None
    if not all(isinstance(item, dict) and (_role(item) or is_item(item)) for item in value):
        return None
    return [message for item in value for message in _messages(item)] or None


def is_item(value: Any) -> bool:
    """Whether a value is an item of the Responses API, of which one reply has several."""
    if not isinstance(value, dict) or not isinstance(kind := value.get("type"), str):
        return False
    if kind == "message":
        return any(chunk.get("type") == "output_text" for chunk in _chunks(value.get("content")))
    return kind == "reasoning" or kind.endswith(("_call", "_call_output"))


def has_parts(value: Any) -> bool:
    """Whether a value holds messages in Gemini's layout, which would all be read as empty."""
    value = structured(value)
    if not isinstance(value, dict):
        return any(map(has_parts, _listed(value)))
    if _role(value):
        return bool(value.get("parts")) and not value.get("content")
    return any(map(has_parts, value.values()))


def asking_index(messages: Sequence[ChatMessage], *, answered: bool = False) -> int | None:
    """Which message puts the problem.

    In a prompt that is the last of the user's, after any worked examples. In a conversation that
    holds the response it is the first, since tool output often comes back in the user's name.
    """
    asking = [index for index, message in enumerate(messages) if message.role == "user"]
    if not asking:
        return None
    is_prompt = messages[-1].role == "user" or not messages[-1].closed
    return asking[-1] if is_prompt and not answered else asking[0]


def text_of(content: Any) -> str:
    """The words of a text, a chunk or a list of chunks, without any thinking."""
    if isinstance(content, list):
        return "\n".join(text for part in content if (text := text_of(part)))
    if isinstance(content, dict):
        said = content.get("text") or content.get("content") or content.get("refusal")
        return "" if _is_thought(content) else text_of(said)
    return "" if content is None else str(content)


def _role(item: Fields) -> str | None:
    role = item.get("role") or item.get("from")
    if role is None and "content" in item and item.get("type") in _LANGCHAIN_TYPES:
        role = item["type"]
    if not isinstance(role, str):
        return None
    name = plain_name(unicodedata.normalize("NFKC", role))
    return _ROLES.get(name, name)


def _messages(item: Fields) -> Iterator[ChatMessage]:
    if (role := _role(item)) is None:
        yield from _of_item(item)
        return
    content = _first(item, "value", "content", "text", "message")
    if not any(map(_is_result, chunks := _chunks(content))):
        yield _message(role, item, content)
        return
    # A tool that the server runs has its result inside the model's own message.
    for are_results, run in groupby(chunks, _is_result):
        if are_results:
            for chunk in map(_unwrapped, run):
                yield _result(chunk, _first(chunk, "content", "output", "result"), *_CALL_IDS)
        elif (said := _message(role, item, list(run))).text or said.calls or said.thinking:
            yield said


def _message(role: str, item: Fields, content: Any) -> ChatMessage:
    if role == "tool":
        return _result(item, content, "tool_call_id")
    chunks = _chunks(content)
    given = [*map(structured, _listed(structured(item.get("tool_calls"))))]
    given += filter(None, [structured(item.get("function_call"))])
    if role in _CALLERS and isinstance(spelt := structured(content), dict | list):
        content, given = None, spelt if isinstance(spelt, list) else [spelt]
    # LangChain lists a call both as a chunk and under `tool_calls`.
    given = given or [_of_use(_unwrapped(chunk)) for chunk in chunks if _is_use(chunk)]
    thinking = next((item[name] for name in _THINKING if _is_text(item.get(name))), None)
    thinking = thinking or "\n".join(_thought(chunk) for chunk in chunks if _is_thought(chunk))
    return ChatMessage(
        "assistant" if role in _CALLERS else role,
        text_of(content),
        thinking,
        tuple(c.get("function") or c if isinstance(c, dict) else c for c in given),
        ids=tuple(call.get("id") for call in _chunks(given)),
        masked=item.get("weight") == 0,
        has_media=role == "user" and any(map(_is_media, chunks)),
    )


def _is_use(chunk: Fields) -> bool:
    return "toolUse" in chunk or str(chunk.get("type")).endswith(("tool_use", "tool-call"))


def _is_result(chunk: Fields) -> bool:
    return "toolResult" in chunk or str(chunk.get("type")).endswith(("tool_result", "tool-result"))


def _unwrapped(chunk: Fields) -> Fields:
    """Bedrock's chunks have no `type`, and stand under a key that says it."""
    return next(iter(_chunks([chunk.get("toolUse"), chunk.get("toolResult")])), chunk)


def _of_use(chunk: Fields) -> Fields:
    name, arguments = _first(chunk, "name", "toolName"), _first(chunk, "input", "args")
    return {
        "id": _first(chunk, "id", *_CALL_IDS),
        "function": {"name": name, "arguments": arguments},
    }


def _result(item: Fields, content: Any, *id_keys: str) -> ChatMessage:
    """A function may return data, and not every log has turned that into text."""
    parts = content if isinstance(content, list) else [content]
    if isinstance(content, dict | list) and not all(_is_words(p) or _is_media(p) for p in parts):
        content = json.dumps(content, ensure_ascii=False, default=str)
    return ChatMessage(
        "tool",
        text_of(content),
        ids=(_first(item, *id_keys),),
        failed=bool(item.get("is_error") or item.get("error")) or item.get("status") == "error",
        has_media=any(map(_is_media, parts)),
    )


def _is_words(part: Any) -> bool:
    is_chunk = isinstance(part, dict) and "text" in part
    return is_chunk and (len(part) == 1 or str(part.get("type")).endswith("text"))


def _is_media(part: Any) -> bool:
    """A listing of a folder has entries of the type `file` too."""
    kinds = ("image", "image_url", "screenshot", "audio", "file", "document")
    is_chunk = isinstance(part, dict) and str(part.get("type")).endswith(kinds)
    return is_chunk and not _MEDIA.isdisjoint(part)


def _first(fields: Fields, *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _of_item(item: Fields) -> Iterator[ChatMessage]:
    kind = item["type"]
    if kind == "reasoning":
        # A summary is another model's account of the thought, and is not the thought.
        if thought := "\n".join(map(_thought, _chunks(item.get("content")))):
            yield ChatMessage("assistant", "", thought)
    elif kind == "message":
        yield ChatMessage("assistant", text_of(item.get("content")))
    elif kind.endswith("_output"):
        yield _result(item, item.get("output"), "call_id")
    else:
        key = next((key for key in ("arguments", "input", "action") if key in item), None)
        name, code = item.get("name") or kind, {"code": item.get("code")}
        # The order of the keys is in attempts' ids.
        call = {"name": name, "arguments": item[key]} if key else {"arguments": code, "name": name}
        yield ChatMessage("assistant", "", calls=(call,), ids=(_first(item, "call_id", "id"),))
        # A tool that the server runs itself has its output inside the call.
        if output := item.get("output") or item.get("outputs") or item.get("results"):
            logs = [chunk.get("logs") or chunk for chunk in _chunks(output)]
            yield ChatMessage("tool", text_of(logs or output))


def _is_thought(chunk: Fields) -> bool:
    return chunk.get("type") in ("thinking", "reasoning", "reasoning_text")


def _thought(chunk: Fields) -> str:
    return text_of(chunk.get("thinking") or chunk.get("reasoning") or chunk.get("text"))


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _chunks(content: Any) -> list[Fields]:
    return [chunk for chunk in _listed(content) if isinstance(chunk, dict)]
