"""Formats of chat messages: `verl-sft`, `sharegpt` and `openai`.

Their trainers apply the chat template, train on whole assistant messages, and end each one. So the
masked start of a reply is quoted in the user's message, and an unfinished turn is left out.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby, pairwise, takewhile
from operator import itemgetter

import pyarrow as pa

from corrigo.storage import spans
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.readers.templates import tool_responses
from corrigo.storage.records.segments import Kind, Role
from corrigo.synth.engines.chat_template import apply_template
from corrigo.synth.tools.calls import Call, native_calls, spelt_call
from corrigo.train.examples import Example, LeftOut, Turn, text_of
from corrigo.train.exports.formats.format import (
    MESSAGES,
    ORIGIN,
    TOOLS,
    Format,
    Kept,
    Row,
    Written,
    origin,
)
from corrigo.train.exports.formats.text import MASKED_END, UNFINISHED
from corrigo.train.exports.formats.verl_files import dataset_files
from corrigo.train.exports.target import Target

_QUOTED = "the masked start of the reply is quoted in the user's message"
_APART = "outputs that stood inside a reply became messages of their own"
_SPEAKERS = {"user": "human", "assistant": "gpt", "tool": "observation"}


def chat_converter(
    shape: Callable[[Row, list[Row], Target], Row | LeftOut],
    *,
    weights: bool = False,
    verbatim: bool = False,
    whole: bool = False,
) -> Callable[[Row, Target], Kept | LeftOut]:
    """A converter that gives `shape` the messages. With `weights`, a whole reply can be masked.

    A trainer that takes a reply `verbatim` needs its thought in the model's own marks. A `whole`
    conversation keeps what was said after the last reply.
    """

    def attempt(row: Row, segments: list[Row], target: Target) -> Kept | LeftOut:
        marks = target.named_marks if verbatim else spans.USUAL
        example = Example.from_row({**row, "segments": segments}).respelled(marks)
        if fault := example.fault() or (None if example.finished else UNFINISHED):
            return fault
        if not example.turns[-1].runs[-1].train:
            return MASKED_END
        messages: list[Row] = [{"role": "user", "content": example.prompt}]
        if example.system is not None:
            messages.insert(0, {"role": "system", "content": example.system})
        change = None if segments == row["segments"] else _APART
        for turn in map(Turn.opened, example.turns + example.after * whole):
            *earlier, last = turn.runs
            message: Row = {"role": turn.role.value, "content": last.text}
            if turn.role is Role.TOOL:
                message["content"] = last.text.removesuffix("\n")
            elif turn.role is Role.ASSISTANT and not last.train:
                if not weights:
                    return LeftOut("a whole reply is masked, and this format trains every reply")
                message.update(content=turn.text, weight=0)
            elif earlier and messages[-1]["role"] != "user":
                return LeftOut("a reply to a tool is partly masked, which this format cannot say")
            elif earlier:
                messages[-1]["content"], message["content"] = _quote(
                    messages[-1]["content"], text_of(earlier), last.text, target
                )
                change = _QUOTED
            messages.append(message)
        shaped = shape(row, messages, target)
        return shaped if isinstance(shaped, LeftOut) else Kept(shaped, change)

    def convert(row: Row, target: Target) -> Kept | LeftOut:
        outcome = attempt(row, apart := _outputs_apart(row["segments"]), target)
        if isinstance(outcome, LeftOut) and apart != row["segments"]:
            return attempt(row, row["segments"], target)
        return outcome

    return convert


def native_parts(reply: str) -> tuple[str, list[Call]]:
    """A reply's words and its native calls. It stays whole if one of them cannot be read."""
    calls = [call for call in native_calls(reply) if not spans.ends_in_thought(reply[: call.start])]
    if not calls or not all(call.name and call.native for call in calls):
        return reply, []
    for start, end in sorted({(call.start, call.end) for call in calls}, reverse=True):
        reply = reply[:start] + reply[end:]
    return reply.rstrip(), calls


def _outputs_apart(segments: list[Row]) -> list[Row]:
    """So that each call is trained, and not only what follows the last. A thought stays whole."""
    apart, said, resumes = [], "", False
    own = "".join(s["text"] for s in segments if s["kind"] != Kind.TOOL_OUTPUT)
    for segment in segments:
        is_output, text = segment["kind"] == Kind.TOOL_OUTPUT, segment["text"]
        is_inline = is_output and segment["role"] == Role.ASSISTANT
        if not is_inline:
            apart.append({**segment, "text": text.lstrip("\n")} if resumes else segment)
        elif spans.ends_in_thought(said, spans.missing_opening(own) and own):
            return segments
        elif outputs := tool_responses(text):
            apart += [{**segment, "role": Role.TOOL, "text": f"{one}\n"} for one in outputs]
        else:
            apart.append({**segment, "role": Role.USER})
        said, resumes = "" if is_output else said + text, is_inline
    return apart


def _quote(prompt: str, so_far: str, rest: str, target: Target) -> tuple[str, str]:
    rest = rest.lstrip()
    if spans.ends_in_thought(so_far):
        so_far, rest = spans.untagged(so_far), spans.marks_in(so_far).opening + rest
    return target.prompts.render("export_continue", prompt=prompt, so_far=so_far), rest


def _verl(row: Row, messages: list[Row], target: Target) -> Row:
    thinking = target.task.thinking or Example.from_row(row).respelled().thinks()
    whole = {name: row[name] for name, _ in _WHOLE}
    shaped = {"messages": messages, "enable_thinking": thinking, **whole, **origin(row)}
    return shaped | _declared(row, target)


def _sharegpt(row: Row, messages: list[Row], target: Target) -> Row | LeftOut:
    turns: list[Row] = []
    for role, run in groupby(messages[row["system"] is not None :], itemgetter("role")):
        # LLaMA-Factory takes the outputs of parallel calls as one message.
        text = "\n".join(message["content"] for message in run)
        words, calls = native_parts(text) if role == "assistant" else (text, [])
        speaker = "function_call" if calls else _SPEAKERS.get(role, role)
        if calls:
            functions = [{"name": call.name, "arguments": call.arguments} for call in calls]
            spelt = spelt_call(functions if functions[1:] else functions[0])
            text = f"{words}\n{spelt}" if words else native_calls(spelt)[0].body.strip()
        turns.append({"from": speaker, "value": text})
    replies = [turn["from"] in ("gpt", "function_call") for turn in turns]
    if any(a == b for a, b in pairwise(replies)) or any(t["from"] == "system" for t in turns):
        return LeftOut("the turns do not alternate, as LLaMA-Factory requires")
    tools = json.dumps(found, ensure_ascii=False) if (found := target.tools_of(row)) else ""
    return {"conversations": turns, "system": row["system"] or "", "tools": tools, **origin(row)}


def _openai(row: Row, messages: list[Row], target: Target) -> Row | LeftOut:
    """A tool's message must answer, by its id, a call in the message before."""
    for number, message in enumerate(messages):
        outputs = [*takewhile(lambda later: later["role"] == "tool", messages[number + 1 :])]
        if message["role"] != "assistant":
            continue
        words, calls = native_parts(message["content"])
        if not calls:  # A call in words, such as ReAct's, is answered in the user's name.
            for output in outputs:
                output["role"] = "user"
        elif len(outputs) == len(calls) or message is messages[-1]:
            ids = [f"call_{number}_{place}" for place in range(len(calls))]
            message.update(content=words, tool_calls=[*map(_openai_call, ids, calls)])
            for output, key in zip(outputs, ids, strict=False):
                output["tool_call_id"] = key
        elif outputs:
            return LeftOut("the calls of a turn do not have one output each")
    if any(m["role"] == "tool" and "tool_call_id" not in m for m in messages):
        return LeftOut("a tool's output follows no call")
    return {"messages": messages} | _declared(row, target)


def _openai_call(key: str, call: Call) -> Row:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": key, "type": "function", "function": function}


def _declared(row: Row, target: Target) -> Row:
    return {"tools": tools} if (tools := target.tools_of(row)) else {}


def _dataset_info(_: Manifest, files: Sequence[Written]) -> dict[str, str]:
    """An entry for each file, since LLaMA-Factory would read a folder's other files as data."""
    columns = {"messages": "conversations", "system": "system", "tools": "tools"}
    entries = {
        file.name.rpartition(".")[0]: {
            "file_name": file.name,
            "formatting": "sharegpt",
            "columns": columns,
        }
        for file in files
    }
    return {"dataset_info.json": json.dumps(entries, indent=2) + "\n"}


def chat_length(messages: Sequence[Row], tools: Sequence[Row], target: Target) -> int:
    """Calls are counted as text, which every template can show."""
    turns = []
    for message in messages:
        calls = (spelt_call(call["function"]) for call in message.get("tool_calls", ()))
        turns.append({"role": message["role"], "content": "\n".join([message["content"], *calls])})
    tokenizer = target.layout.tokenizer
    text = apply_template(tokenizer, turns, tools, enable_thinking=target.task.thinking)
    return len(tokenizer.encode(text, add_special_tokens=False, verbose=False))


def _verl_length(row: Row, target: Target) -> int:
    """The longer of its two readings: as messages, and whole."""
    tools = row.get("tools", ())
    laid = target.layout.lay(replace(Example.from_row(row), tools=tuple(tools)))
    whole = 0 if isinstance(laid, LeftOut) else len(target.masker.mask(laid).input_ids)
    return max(whole, chat_length(row["messages"], tools, target))


def _sharegpt_length(row: Row, target: Target) -> int:
    roles = {speaker: role for role, speaker in _SPEAKERS.items()} | {"function_call": "assistant"}
    system = [{"role": "system", "content": row["system"]}] if row["system"] else []
    turns = [{"role": roles[t["from"]], "content": t["value"]} for t in row["conversations"]]
    return chat_length(system + turns, json.loads(row["tools"] or "[]"), target)


_TEXT = pa.string()
_FUNCTION = pa.struct([("name", _TEXT), ("arguments", _TEXT)])
_SEGMENT = [*((name, _TEXT) for name in ("text", "role", "kind", "origin")), ("train", pa.bool_())]
_WHOLE = [
    ("system", _TEXT),
    ("prompt", _TEXT),
    ("segments", pa.list_(pa.struct(_SEGMENT))),
    ("finished", pa.bool_()),
]
"""The example as the view has it, for verl's `dataset.py`."""
_OPENAI_MESSAGE = [
    *MESSAGES.value_type,
    ("weight", pa.int64()),
    ("tool_calls", pa.list_(pa.struct([("id", _TEXT), ("type", _TEXT), ("function", _FUNCTION)]))),
    ("tool_call_id", _TEXT),
]
VERL_SFT = Format(
    view="sft",
    schema=pa.schema(
        [("messages", MESSAGES), ("enable_thinking", pa.bool_()), *_WHOLE, *ORIGIN, TOOLS]
    ),
    convert=chat_converter(_verl),
    length=_verl_length,
    advice=(
        "Set verl's `data.custom_cls.path` to dataset.py and `data.custom_cls.name` to "
        "CorrigoDataset, which masks text in place of quoting it. verl's own dataset refuses "
        "Qwen3's and SmolLM3's templates, and drops the thinking under R1's."
    ),
    companions=dataset_files,
)
SHAREGPT = Format(
    view="sft",
    schema=pa.schema(
        [
            ("conversations", pa.list_(pa.struct([("from", _TEXT), ("value", _TEXT)]))),
            ("system", _TEXT),
            ("tools", _TEXT),
            *ORIGIN,
        ]
    ),
    convert=chat_converter(_sharegpt, verbatim=True),
    length=_sharegpt_length,
    suffix=".jsonl",
    advice=(
        "With a reasoning template such as `qwen3`, set LLaMA-Factory's `enable_thinking: null`. "
        "Otherwise it trains on empty thoughts, or removes real ones."
    ),
    companions=_dataset_info,
)
OPENAI = Format(
    view="sft",
    schema=pa.schema([("messages", pa.list_(pa.struct(_OPENAI_MESSAGE))), TOOLS]),
    convert=chat_converter(_openai, weights=True),
    length=lambda row, target: chat_length(row["messages"], row.get("tools", ()), target),
    suffix=".jsonl",
)
