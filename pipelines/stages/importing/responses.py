"""Read the attempts that one row holds: one, or a list with its parallel lists."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from corrigo.pipelines.stages.importing.api_replies import failed, opened
from corrigo.pipelines.stages.importing.checkpoints import revision_of
from corrigo.pipelines.stages.importing.declarations import read_tools, split_system
from corrigo.pipelines.stages.importing.golds import Unusable
from corrigo.pipelines.stages.importing.layout import Layout
from corrigo.pipelines.stages.importing.rewards import read_reward
from corrigo.pipelines.stages.importing.tally import NoSample
from corrigo.pipelines.stages.importing.turns import as_given, to_segments
from corrigo.storage import spans
from corrigo.storage.readers.chats import ChatMessage, as_chat, asking_index, is_item
from corrigo.storage.readers.columns import Column, dotted, first_value, structured, value_at
from corrigo.storage.readers.mending import mend
from corrigo.storage.readers.rows import Fields, Row
from corrigo.storage.readers.templates import is_whole_chat, read_tool_turns, without_header
from corrigo.storage.records.segments import Origin, Segment
from corrigo.storage.spans import without_end_tokens
from corrigo.synth.tasks.trace import Exchange, split_inline

_TEXT_KEYS = ("response", "text", "content", "solution", "completion", "output", "message")
_OTHER_KEYS = {"thinking": "reasoning_content", "finish_reason": "done_reason"}
_CUT_OFF = (
    *("length", "max_tokens", "max_output_tokens", "max_length", "model_length", "truncated"),
    *("model_context_window_exceeded", "content_filter", "abort", "aborted", "incomplete", "error"),
)


class Reply(NamedTuple):
    text: str
    steps: tuple[str, ...] = ()
    turns: tuple[Segment, ...] | None = None
    opening: tuple[ChatMessage, ...] = ()
    """The messages up to and with the prompt, if the response came inside a conversation."""
    details: Fields | None = None
    """What stood beside the text, if the response was an object."""
    given: str | None = None
    """The text that its id comes from, if that is another: as the file has it, with end tokens."""
    thoughtless: str | None = None
    """The same without the thought, if the file keeps that apart."""


class Response(NamedTuple):
    reply: Reply
    model: str
    revision: str | None
    system: str | None
    prompt: str | None
    finish_reason: str | None
    meta: Fields
    tools: list[Fields]


def read_responses(row: Row, layout: Layout, meta: Fields) -> list[Response]:
    """`meta` has the row's other columns. A list among them as long as the responses is dealt."""
    found = [
        _described(row.fields, layout, column, reply, place, meta)
        for column in _columns(row, layout)
        for place, reply in _replies(row.fields, column, layout)
        if reply is not None
    ]
    if not found:
        if row.fields.get("error"):
            raise failed({"error": row.fields["error"]})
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
    parsed = structured(value)
    # A model may answer in JSON, so text is opened only if it spells an API's whole reply.
    if isinstance(parsed, list) or (isinstance(parsed, dict) and parsed.keys() >= {"model", "id"}):
        value = parsed
    value = opened(value)
    steps = structured(first_value(fields, layout.steps)) if layout.steps else None
    if value is None and steps is None and isinstance(first_value(fields, layout.thinking), str):
        value = ""  # The length limit came before the end of the thought.
    asks = column in layout.question.columns
    if isinstance(value, list) and not _is_one_conversation(value):
        count = len(value)
    elif value is None and isinstance(steps, list) and steps and isinstance(steps[0], list):
        count, value = len(steps), [None] * len(steps)
    else:
        yield None, _with_steps(_reply(value, asks=asks), steps)
        return
    for index, item in enumerate(value):
        yield (
            (index, count),
            _with_steps(_reply(_only(opened(item))), _dealt(steps, (index, count))),
        )


def _only(value: Any) -> Any:
    """In a list of an API's replies, each has one choice as a rule."""
    is_choice = isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict)
    return value[0] if is_choice and "finish_reason" in value[0] else value


def _is_one_conversation(items: list[Any]) -> bool:
    """A list of nothing but assistant messages is so many samples."""
    chat = as_chat(items)
    return chat is not None and (
        any(map(is_item, items)) or {m.role for m in chat} != {"assistant"}
    )


def _reply(value: Any, *, asks: bool = False) -> Reply | None:
    """`asks` says that the value holds the question too."""
    if isinstance(value, str):
        text = mend(value)
        bare = without_header(without_end_tokens(text))
        if is_whole_chat(bare) and (chat := as_chat(bare)) and chat[0].role != "assistant":
            reply = _of_chat(chat)
        elif turns := read_tool_turns(bare):
            reply = _of_chat([ChatMessage(turn.role, turn.text) for turn in turns])
        else:
            reply = _of_text(bare)
        return reply and reply._replace(given=text, thoughtless=None)
    if (chat := as_chat([value] if isinstance(value, dict) else value)) is not None:
        return _of_chat(chat, asks=asks)
    if isinstance(value, dict):
        key = next((key for key in _TEXT_KEYS if value.get(key) is not None), None)
        reply = _with_steps(_reply(value[key]) if key else None, value.get("steps"))
        details = {name: item for name, item in value.items() if name not in (key, "steps")}
        return reply and reply._replace(details=details)
    if isinstance(value, list):
        return _with_steps(None, value)
    return Reply(str(value)) if isinstance(value, int | float) else None


def _of_chat(chat: list[ChatMessage], *, asks: bool = False) -> Reply | None:
    # Where the prompt is elsewhere, a user who speaks after the model is answering it.
    asked = None if chat[0].role == "assistant" and not asks else asking_index(chat, answered=True)
    start = 0 if asked is None else asked + 1
    if start == len(chat) or not (chat[start].closed or chat[start].text):
        return None
    reply = _of_messages([replace(m, text=without_end_tokens(m.text)) for m in chat[start:]])
    return reply._replace(
        opening=tuple(chat[:start]),
        given=as_given(chat[start:]),
        thoughtless=as_given([replace(m, thinking="") for m in chat[start:]]),
    )


def _of_text(text: str) -> Reply:
    is_trace = split_inline(text)[0].replies or "Action" in text
    return _of_messages([ChatMessage("assistant", text)]) if is_trace else Reply(text)


def _of_messages(messages: list[ChatMessage]) -> Reply:
    turns = to_segments(messages)
    is_plain = len(turns) < 2 and all(turn.train for turn in turns)
    return Reply("".join(turn.text for turn in turns), turns=None if is_plain else turns)


def _with_steps(reply: Reply | None, given: Any) -> Reply | None:
    if not isinstance(given, list) or not given:
        return reply
    texts = [step.get("text") if isinstance(step, dict) else step for step in given]
    if not all(isinstance(text, str) for text in texts):
        raise Unusable("the steps are not all text")
    steps = tuple(mend(str(text)) for text in texts)
    if reply is not None and _holds_in_order(reply.text, steps):
        return reply._replace(steps=steps)
    opening, details = (reply.opening, reply.details) if reply else ((), None)
    return Reply("\n".join(steps), steps, opening=opening, details=details)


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
    if details := reply.details or {}:
        meta = {**meta, **details}

    def said(role: str, columns: tuple[Column, ...]) -> str | None:
        value = details.get(role) or details.get(_OTHER_KEYS.get(role, role))
        if value is None and columns:
            value = _dealt(first_value(fields, columns), place)
        return mend(value) if isinstance(value, str) and value else None

    sent = first_value(fields, layout.prompt)
    chats = (as_chat(value_at(fields, column)) for column in layout.prompt)
    opening = reply.opening or tuple(next((chat for chat in chats if chat), ()))
    if any(message.has_media for message in opening):
        raise NoSample("the prompt holds a picture, a sound or a file, and only text is read")
    asked = len(opening) - 1 if reply.opening else asking_index(opening)
    prompt = None if asked is None else mend(opening[asked].text)
    if isinstance(sent, str) and not reply.opening:
        reply = _without_echo(reply, mend(sent), column)
    if (thought := said("thinking", layout.thinking)) and not spans.thinks(reply.text):
        reply = _begun_with(spans.with_thought(spans.untagged(thought), "\n"), reply)
        reply = reply._replace(given=reply.text, thoughtless=reply.given)
    elif opening and not opening[-1].closed:
        # An empty thought, with which a template turns thinking off, is no part of the reply.
        words, tag = spans.split_prompt(opening[-1].text, thinking=True)
        reply = _begun_with(mend(words + ("" if spans.leading_tag(reply.text) else tag)), reply)
    # Worked examples in a prompt are left out. What an agent has done so far is its context.
    history = [message for message in opening if message.role != "system" and message.closed]
    if not reply.opening and any(
        m.calls or (m.role == "assistant" and layout.kind.rewarded) for m in history
    ):
        asked = asking_index(history, answered=True) or 0
        prompt, reply = mend(history[asked].text), _after(history[asked + 1 :], reply)
    system = "\n\n".join(mend(m.text) for m in opening if m.role == "system") or None
    model = layout.source.model or said("model", layout.model)
    if model is None and column and isinstance(layout.source.columns.get("response"), tuple):
        # Where each of several columns holds a response, the columns tell the models apart.
        model = dotted(column[:-1] or column)
    reason = said("finish_reason", layout.finish_reason)
    if reason is not None:
        reason = "length" if reason.lower() in _CUT_OFF else "stop"
    system, listed = split_system(system or said("system", layout.system))
    tools = read_tools(first_value(fields, layout.tools)) or listed
    if layout.kind.rewarded:
        reward = details.get("reward", _dealt(first_value(fields, layout.reward), place))
        meta = {**meta, "reward": read_reward(reward)}
    revision = layout.checkpoint
    for named in layout.revision[:1]:
        revision = revision_of(_dealt(value_at(fields, named), place), named[-1]) or revision
    return Response(reply, model or "imported", revision, system, prompt, reason, meta, tools)


def _after(history: list[ChatMessage], reply: Reply) -> Reply:
    before = to_segments([replace(message, masked=True) for message in history])
    if before and not before[-1].text.endswith("\n"):
        before = (*before[:-1], replace(before[-1], text=f"{before[-1].text}\n"))
    turns = (*before, *(reply.turns or Exchange(reply.text).segments()))
    given = reply.text if reply.given is None else reply.given
    return reply._replace(text="".join(turn.text for turn in turns), turns=turns, given=given)


def _begun_with(start: str, reply: Reply) -> Reply:
    """With the start that the file keeps elsewhere: in the prompt, or in a column of its own."""
    turns = reply.turns
    if turns and turns[0].origin is not Origin.POLICY:
        return reply
    return reply._replace(
        text=start + reply.text,
        turns=turns and (replace(turns[0], text=start + turns[0].text), *turns[1:]),
        given=reply.text if reply.given is None else reply.given,
    )


def _without_echo(reply: Reply, prompt: str, column: Column | None) -> Reply:
    """Text that was decoded whole starts with the prompt. But a model may restate a question."""
    if reply.text.strip() == prompt.strip():
        raise Unusable("the response is only the prompt again")
    if reply.steps or not reply.text.startswith(prompt):
        return reply
    is_question = not prompt.rstrip().endswith(":") and as_chat(prompt) is None
    if is_question and "generated_text" not in (column or ()):
        return reply
    rest = _of_text(reply.text.removeprefix(prompt).lstrip())
    return reply._replace(text=rest.text, turns=rest.turns)


def _dealt(value: Any, place: Place) -> Any:
    if place is not None and isinstance(items := structured(value), list):
        return items[place[0]] if len(items) == place[1] else value
    return value
