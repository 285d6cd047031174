"""Formats for RL: `trl-grpo` and `verl-rl`. A row is one rung of a problem's ladder."""

import json
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

import pyarrow as pa

from corrigo.storage.ids import digest
from corrigo.storage.records.segments import Kind, Role
from corrigo.synth.engines.protocol import Message
from corrigo.synth.tasks.task import chat
from corrigo.synth.verifier.verifier import open_kind
from corrigo.train.exports.formats.format import MESSAGES, Format, Kept, Row
from corrigo.train.exports.formats.verl_agent import ADVICE, AGENT_NAME, agent_files
from corrigo.train.exports.formats.verl_files import MATH_VERIFY, reward_files
from corrigo.train.exports.target import Target


def _asked(row: Row, target: Target) -> tuple[list[Row], str, Row]:
    """The messages, the gold, and where they come from."""
    if "segments" in row:
        source = {"problem_id": row["problem_id"], "variant_id": row["id"], "format": "recovery"}
        return _up_to_error(row), row["answer"], {**source, "rung": 0, **_problem(row, None)}
    rung = row["ladder"][row["rung"]] if row["ladder"] else None
    prompt = rung["prompt"] if rung else target.task.prompt(row["question"])
    messages = [
        {"role": m.role.value, "content": m.content} for m in chat(prompt, target.task.system)
    ]
    source = {
        "problem_id": row["problem_id"],
        "variant_id": rung["variant_id"] if rung else "",
        "format": rung["format"] if rung else "open",
        "rung": row["rung"],
    }
    return messages, (rung or row)["answer"], source | _problem(row, rung)


def _problem(row: Row, rung: Row | None) -> Row:
    """An easier rung asks another question, which its gold alone judges."""
    return {"problem_json": row["problem_json"] if not rung or rung["format"] == "open" else ""}


def _up_to_error(row: Row) -> list[Row]:
    """A trainer starts a new turn, so an error inside the assistant's own is put as the user's."""
    *earlier, error = row["segments"]
    if error["role"] == Role.ASSISTANT and error["kind"] == Kind.TOOL_OUTPUT:
        error = {**error, "role": Role.USER.value}
    messages = [
        {"role": m.role.value, "content": m.content} for m in chat(row["prompt"], row["system"])
    ]
    for role, segments in groupby([*earlier, error], itemgetter("role")):
        texts = [segment["text"] for segment in segments]
        # Each of several calls has a message of its own in reply.
        contents = texts if role == Role.TOOL else ["".join(texts)]
        messages += [{"role": role, "content": content} for content in contents]
    return messages


def for_recovery(format: Format) -> Format:
    """The same format, with prompts that end on a failed call's error (Fission-GRPO)."""
    tools = " The trainer must run the calls that follow, with tools like those of the prompts."
    return replace(format, view="recovery_prompts", advice=f"{format.advice}{tools}")


def _grpo(row: Row, target: Target) -> Kept:
    messages, gold, source = _asked(row, target)
    # TRL's own `accuracy_reward` parses only a gold that stands between math delimiters.
    delimited = gold.startswith(("\\(", "\\[")) or (gold.startswith("$") and gold.endswith("$"))
    solution = gold if delimited else f"${gold.removeprefix('$')}$"
    return Kept({"prompt": messages, "answer": gold, "solution": solution, **source})


def _verl(row: Row, target: Target) -> Kept:
    messages, gold, source = _asked(row, target)
    # verl traces a prompt by its `index`. A hash keeps that the same from version to version.
    index = int(digest({k: v for k, v in source.items() if k != "problem_json"})[:15], 16)
    return Kept(
        {
            "data_source": "corrigo",
            "prompt": messages,
            "ability": target.task.kind or "math",
            "reward_model": {"style": "rule", "ground_truth": gold},
            "extra_info": {"split": row["split"], "index": index, **source},
        }
    )


def for_agents(format: Format, target: Target) -> Format:
    """`verl-rl` for a task with tools. Each tool is told the problem itself, on any rung."""
    assert format.schema is not None
    names = [tool.declaration["function"]["name"] for tool in open_kind(target.task).offered()]

    def convert(row: Row, target: Target) -> Kept:
        made = _verl(row, target).row
        problem = {"ground_truth": row["answer"], "problem_json": row["problem_json"]}
        made["extra_info"] |= {
            "need_tools_kwargs": True,
            "tools_kwargs": {name: {"create_kwargs": problem} for name in names},
            "history": json.dumps(row.get("segments", [])),
        }
        return Kept(made | {"agent_name": AGENT_NAME})

    tool = pa.struct([("create_kwargs", pa.struct([("ground_truth", _TEXT), _SOURCE[-1]]))])
    more = [
        ("need_tools_kwargs", pa.bool_()),
        ("tools_kwargs", pa.struct(dict.fromkeys(names, tool))),
        ("history", _TEXT),
    ]
    *usual, extra = format.schema
    schema = pa.schema(
        [*usual, (extra.name, pa.struct([*extra.type, *more])), ("agent_name", _TEXT)]
    )
    return replace(format, schema=schema, convert=convert, advice=ADVICE, companions=agent_files)


def _prompt_length(row: Row, target: Target) -> int:
    messages = [Message(Role(message["role"]), message["content"]) for message in row["prompt"]]
    return len(target.masker.prompt_ids(target.layout.render(messages)))


_THINKING = "If the model has a thinking mode, ask it as the build did, with "
_TEXT = pa.string()
_SOURCE = [("problem_id", _TEXT), ("variant_id", _TEXT), ("format", _TEXT), ("rung", pa.int64())]
_SOURCE += [("problem_json", _TEXT)]
TRL_GRPO = Format(
    view="rl",
    schema=pa.schema([("prompt", MESSAGES), ("answer", _TEXT), ("solution", _TEXT), *_SOURCE]),
    convert=_grpo,
    advice=_THINKING + "`chat_template_kwargs=dict(enable_thinking={thinking})`.",
    length=_prompt_length,
)
VERL_RL = Format(
    view="rl",
    schema=pa.schema(
        [
            ("data_source", _TEXT),
            ("prompt", MESSAGES),
            ("ability", _TEXT),
            ("reward_model", pa.struct([("style", _TEXT), ("ground_truth", _TEXT)])),
            ("extra_info", pa.struct([("split", _TEXT), ("index", pa.int64()), *_SOURCE])),
        ]
    ),
    convert=_verl,
    advice=(
        f"Beside verl, `pip install math-verify=={MATH_VERIFY}`, and set "
        "`reward.custom_reward_function.path` to reward.py. "
        + _THINKING
        + "`+data.apply_chat_template_kwargs.enable_thinking={thinking}`."
    ),
    length=_prompt_length,
    companions=reward_files,
)
