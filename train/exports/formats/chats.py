"""Formats of chat messages: `verl-sft`, `sharegpt` and `openai`.

Their trainers apply the chat template, train on whole assistant messages, and end each one. So the
masked start of a reply is quoted in the user's message, and an unfinished turn is left out.
"""

import json
import re
from collections.abc import Callable, Sequence
from itertools import pairwise

import pyarrow as pa

from corrigo.storage import spans
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.records.segments import Role
from corrigo.synth.engines.chat_template import apply_template
from corrigo.train.examples import Example, LeftOut, Turn, text_of
from corrigo.train.exports.formats.format import (
    MESSAGES,
    ORIGIN,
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
_SPEAKERS = {"user": "human", "assistant": "gpt", "tool": "observation"}
_TOOL_CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.DOTALL)


def _chat(
    shape: Callable[[Row, list[Row], Target], Row | LeftOut],
    *,
    weights: bool = False,
    verbatim: bool = False,
) -> Callable[[Row, Target], Kept | LeftOut]:
    """A converter that gives `shape` the messages. With `weights`, a whole reply can be masked.

    A trainer that takes a reply `verbatim` needs its thought in the model's own marks.
    """

    def convert(row: Row, target: Target) -> Kept | LeftOut:
        marks = target.named_marks if verbatim else spans.USUAL
        example = Example.from_row(row).respelled(marks)
        if fault := example.fault() or (None if example.finished else UNFINISHED):
            return fault
        if not example.turns[-1].runs[-1].train:
            return MASKED_END
        messages: list[Row] = [{"role": "user", "content": example.prompt}]
        if example.system is not None:
            messages.insert(0, {"role": "system", "content": example.system})
        change = None
        for turn in map(Turn.opened, example.turns):
            *earlier, last = turn.runs
            message: Row = {"role": turn.role.value, "content": last.text}
            if turn.role is Role.ASSISTANT and not last.train:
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

    return convert


def _quote(prompt: str, so_far: str, rest: str, target: Target) -> tuple[str, str]:
    rest = rest.lstrip()
    if spans.ends_in_thought(so_far):
        so_far, rest = spans.untagged(so_far), spans.marks_in(so_far).opening + rest
    return target.prompts.render("export_continue", prompt=prompt, so_far=so_far), rest


def _verl(row: Row, messages: list[Row], target: Target) -> Row:
    thinking = target.task.thinking or Example.from_row(row).respelled().thinks()
    whole = {name: row[name] for name, _ in _WHOLE}
    return {"messages": messages, "enable_thinking": thinking, **whole, **origin(row)}


def _sharegpt(row: Row, messages: list[Row], _: Target) -> Row | LeftOut:
    turns = messages[row["system"] is not None :]
    replies = [turn["role"] == "assistant" for turn in turns]
    if any(a == b for a, b in pairwise(replies)) or any(t["role"] == "system" for t in turns):
        return LeftOut("the turns do not alternate, as LLaMA-Factory requires")
    conversations = [{"from": _SPEAKERS[turn["role"]], "value": turn["content"]} for turn in turns]
    return {"conversations": conversations, "system": row["system"] or "", **origin(row)}


def _openai(_row: Row, messages: list[Row], _target: Target) -> Row | LeftOut:
    """A tool's message must answer, by its id, a call in the message before."""
    for number, (before, message) in enumerate(pairwise(messages)):
        if message["role"] != "tool":
            continue
        try:
            (text,) = _TOOL_CALL.findall(before["content"])
            call = json.loads(text)
            function = {"name": str(call["name"]), "arguments": json.dumps(call["arguments"])}
        except (ValueError, KeyError, TypeError):
            return LeftOut("a tool's output does not follow exactly one well-formed call")
        message["tool_call_id"] = call_id = f"call_{number}"
        before["tool_calls"] = [{"id": call_id, "type": "function", "function": function}]
        before["content"] = _TOOL_CALL.sub("", before["content"]).rstrip()
    return {"messages": messages}


def _dataset_info(_: Manifest, files: Sequence[Written]) -> dict[str, str]:
    """An entry for each file, since LLaMA-Factory would read a folder's other files as data."""
    columns = {"messages": "conversations", "system": "system"}
    entries = {
        file.name.rpartition(".")[0]: {
            "file_name": file.name,
            "formatting": "sharegpt",
            "columns": columns,
        }
        for file in files
    }
    return {"dataset_info.json": json.dumps(entries, indent=2) + "\n"}


def _length(messages: Sequence[Row], target: Target) -> int:
    text = apply_template(target.layout.tokenizer, messages, enable_thinking=target.task.thinking)
    return len(target.layout.tokenizer.encode(text, add_special_tokens=False, verbose=False))


def _verl_length(row: Row, target: Target) -> int:
    """The longer of its two readings: as messages, and whole."""
    laid = target.layout.lay(Example.from_row(row))
    whole = 0 if isinstance(laid, LeftOut) else len(target.masker.mask(laid).input_ids)
    return max(whole, _length(row["messages"], target))


def _sharegpt_length(row: Row, target: Target) -> int:
    roles = {speaker: role for role, speaker in _SPEAKERS.items()}
    system = [{"role": "system", "content": row["system"]}] if row["system"] else []
    turns = [{"role": roles[t["from"]], "content": t["value"]} for t in row["conversations"]]
    return _length(system + turns, target)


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
    schema=pa.schema([("messages", MESSAGES), ("enable_thinking", pa.bool_()), *_WHOLE, *ORIGIN]),
    convert=_chat(_verl),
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
            *ORIGIN,
        ]
    ),
    convert=_chat(_sharegpt, verbatim=True),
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
    schema=pa.schema([("messages", pa.list_(pa.struct(_OPENAI_MESSAGE)))]),
    convert=_chat(_openai, weights=True),
    length=lambda row, target: _length(row["messages"], target),
    suffix=".jsonl",
)
