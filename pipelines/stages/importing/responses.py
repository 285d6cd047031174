"""Read the attempts that one row holds: one, or a list with its parallel lists."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from corrigo.pipelines.stages.importing.golds import Unusable
from corrigo.pipelines.stages.importing.layout import Layout
from corrigo.pipelines.stages.importing.turns import inline_turns, to_segments
from corrigo.storage.readers.chats import ChatMessage, as_chat, asking_index
from corrigo.storage.readers.columns import Column, dotted, first_value, structured, value_at
from corrigo.storage.readers.mending import mend
from corrigo.storage.readers.rows import Fields, Row
from corrigo.storage.records.segments import Segment

_TEXT_KEYS = ("response", "text", "content", "solution", "completion", "output", "message")
_CUT_OFF = frozenset({"length", "max_tokens", "max_output_tokens", "max_length", "truncated"})


class Reply(NamedTuple):
    text: str
    steps: tuple[str, ...] = ()
    turns: tuple[Segment, ...] | None = None
    opening: tuple[ChatMessage, ...] = ()
    """The messages up to and with the prompt, if the response came inside a conversation."""
    details: Fields | None = None
    """What stood beside the text, if the response was an object."""


class Response(NamedTuple):
    reply: Reply
    model: str
    system: str | None
    prompt: str | None
    finish_reason: str | None
    meta: Fields


def read_responses(row: Row, layout: Layout, meta: Fields) -> list[Response]:
    """`meta` has the row's other columns. A list among them as long as the responses is dealt."""
    found = [
        _described(row.fields, layout, column, reply, place, meta)
        for column in _columns(row, layout)
        for place, reply in _replies(row.fields, column, layout)
        if reply is not None
    ]
    if not found:
        raise Unusable("the response is missing")
    return found


def _columns(row: Row, layout: Layout) -> list[Column | None]:
    """The response columns to read. None stands for the steps alone."""
    if "response" in layout.source.columns and layout.response:
        return list(layout.response)
    values = {c: v for c in layout.response if (v := value_at(row.fields, c)) is not None}
    first = next(iter(values), None)
    if first is not None and any(value != values[first] for value in values.values()):
        raise layout.ambiguity("response", row.line, {c: str(v) for c, v in values.items()})
    return [first]


Place = tuple[int, int] | None
"""Which of how many, for a response in a list."""


def _replies(
    fields: Fields, column: Column | None, layout: Layout
) -> Iterator[tuple[Place, Reply | None]]:
    value = None if column is None else value_at(fields, column)
    if isinstance(parsed := structured(value), list):
        value = parsed
    steps = structured(first_value(fields, layout.steps)) if layout.steps else None
    if isinstance(value, list) and not _is_one_conversation(value):
        count = len(value)
    elif value is None and isinstance(steps, list) and steps and isinstance(steps[0], list):
        count, value = len(steps), [None] * len(steps)
    else:
        yield None, _with_steps(_reply(value), steps)
        return
    for index, item in enumerate(value):
        yield (index, count), _with_steps(_reply(item), _dealt(steps, (index, count)))


def _is_one_conversation(items: list[Any]) -> bool:
    """A list of nothing but assistant messages is so many samples."""
    chat = as_chat(items)
    return chat is not None and any(message.role != "assistant" for message in chat)


def _reply(value: Any) -> Reply | None:
    if isinstance(value, str):
        text = mend(value)
        return Reply(text, turns=inline_turns(text))
    if (chat := as_chat([value] if isinstance(value, dict) else value)) is not None:
        asked = asking_index(chat, answered=True)
        start = 0 if asked is None else asked + 1
        if start == len(chat):
            return None
        turns = to_segments(chat[start:])
        text = "".join(turn.text for turn in turns)
        opening = tuple(chat[:start])
        return Reply(text, turns=turns if len(turns) > 1 else inline_turns(text), opening=opening)
    if isinstance(value, dict):
        key = next((key for key in _TEXT_KEYS if value.get(key) is not None), None)
        reply = _with_steps(_reply(value[key]) if key else None, value.get("steps"))
        details = {name: item for name, item in value.items() if name not in (key, "steps")}
        return reply and reply._replace(details=details)
    if isinstance(value, list):
        return _with_steps(None, value)
    return Reply(str(value)) if isinstance(value, int | float) else None


def _with_steps(reply: Reply | None, given: Any) -> Reply | None:
    if not isinstance(given, list) or not given:
        return reply
    texts = [step.get("text") if isinstance(step, dict) else step for step in given]
    if not all(isinstance(text, str) for text in texts):
        raise Unusable("the steps are not all text")
    steps = tuple(mend(str(text)) for text in texts)
    if reply is not None and _holds_in_order(reply.text, steps):
        return reply._replace(steps=steps)
    return (reply or Reply(""))._replace(text="\n".join(steps), steps=steps, turns=None)


def _holds_in_order(text: str, steps: tuple[str, ...]) -> bool:
    end = 0
    for step in steps:
        if (start := text.find(step, end)) < 0:
            return False
        end = start + len(step)
    return True


def _described(
    fields: Fields, layout: Layout, column: Column | None, reply: Reply, place: Place, meta: Fields
) -> Response:
    if place is not None:
        meta = {name: _dealt(value, place) for name, value in meta.items()}
    if reply.details:
        meta = {**meta, **reply.details}

    def said(role: str, columns: tuple[Column, ...]) -> str | None:
        value = reply.details.get(role) if reply.details else None
        if value is None and columns:
            value = _dealt(first_value(fields, columns), place)
        return mend(value) if isinstance(value, str) and value else None

    opening = reply.opening or as_chat(first_value(fields, layout.question.parts[0])) or ()
    asked = 0 if reply.opening else asking_index(opening)
    prompt = None if asked is None else mend(opening[-1 if reply.opening else asked].text)
    system = next((mend(message.text) for message in opening if message.role == "system"), None)
    model = layout.source.model or said("model", layout.model)
    if model is None and column and isinstance(layout.source.columns.get("response"), tuple):
        # Where each of several columns holds a response, the columns tell the models apart.
        model = dotted(column[:-1] or column)
    reason = said("finish_reason", layout.finish_reason)
    if reason is not None:
        reason = "length" if reason.lower() in _CUT_OFF else "stop"
    system = system or said("system", layout.system)
    return Response(reply, model or "imported", system, prompt, reason, meta)


def _dealt(value: Any, place: Place) -> Any:
    if place is not None and isinstance(items := structured(value), list):
        return items[place[0]] if len(items) == place[1] else value
    return value
