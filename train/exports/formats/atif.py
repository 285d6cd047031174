"""`atif`: Harbor's Agent Trajectory Interchange Format, one trajectory a row."""

import json
from importlib.metadata import version

import pyarrow as pa

from corrigo.storage import spans
from corrigo.synth.tools.calls import calls_in, spelt_call
from corrigo.train.exports.formats.chats import chat_converter, chat_length, native_parts
from corrigo.train.exports.formats.format import JSON_TEXT, Format, Row, origin
from corrigo.train.exports.target import Target

_PROBLEM = """(
    SELECT {'question': p.question, 'answer': p.answer, 'spec': p.spec::VARCHAR,
            'overridden': p.imported_answer IS NOT NULL}
    FROM problems p WHERE p.id = problem_id
) AS problem"""
_ALIASES = ("alternatives", "aliases", "answer_aliases")


def _trajectory(row: Row, messages: list[Row], target: Target) -> Row:
    steps: list[Row] = []
    for message in messages:
        if message["role"] == "assistant":
            steps.append(_agent_step(message, len(steps) + 1, message is not messages[-1]))
        elif steps and (message["role"] == "tool" or _is_unanswered(steps[-1])):
            steps[-1].setdefault("observation", {"results": []})["results"].append(
                {"content": message["content"]}
            )
        else:
            step = {"source": message["role"], "message": message["content"]}
            steps.append({"step_id": len(steps) + 1, **step})
    for step in steps:
        calls, results = step.get("tool_calls", ()), step.get("observation", {}).get("results", ())
        if len(calls) == len(results):
            for call, result in zip(calls, results, strict=True):
                result["source_call_id"] = call["tool_call_id"]
    agent: Row = {"name": "corrigo", "version": version("corrigo")}
    if tools := target.tools_of(row):
        agent["tool_definitions"] = tools
    return {
        "schema_version": "ATIF-v1.8",
        "trajectory_id": row["id"],
        "agent": agent,
        "steps": steps,
        "extra": _about(row),
    }


def _agent_step(message: Row, number: int, is_answered: bool) -> Row:
    """A call in another spelling, such as ReAct's, also stays in the text as it was written."""
    words, calls = native_parts(message["content"])
    if not calls and is_answered:
        calls = [call for call in calls_in(words) if call.name and not call.native]
    step: Row = {"step_id": number, "source": "agent", "message": words}
    if spans.leading_tag(words) and len(spans.closings(words)) == 1:
        step["message"] = spans.after_thought(words).lstrip()
        step["reasoning_content"] = spans.untagged(spans.before_closing(words)).strip()
    if calls:
        step["tool_calls"] = [
            {
                "tool_call_id": f"call_{number}_{n}",
                "function_name": c.name,
                "arguments": c.arguments,
            }
            for n, c in enumerate(calls, 1)
        ]
    return step | ({"is_copied_context": True} if message.get("weight") == 0 else {})


def _is_unanswered(step: Row) -> bool:
    return "tool_calls" in step and "observation" not in step


def _about(row: Row) -> Row:
    """What it takes to judge the row again when it is read back. Every row has passed its judge."""
    problem = row["problem"]
    about = {**origin(row), "task_id": row["problem_id"], "reward": 1.0}
    if problem["answer"]:
        about |= {"question": problem["question"], "answer": problem["answer"]}
        spec = {} if problem["overridden"] else json.loads(problem["spec"] or "{}")
        lists = (spec.get(name) or [] for name in _ALIASES)
        if aliases := [a for one in lists for a in (one if isinstance(one, list) else [one])]:
            about["aliases"] = aliases
    return about


def _length(row: Row, target: Target) -> int:
    messages = []
    for step in row["steps"]:
        said = [step.get("reasoning_content", ""), step["message"]]
        for call in step.get("tool_calls", ()):
            said.append(spelt_call({"name": call["function_name"], "arguments": call["arguments"]}))
        role = "assistant" if step["source"] == "agent" else step["source"]
        messages.append({"role": role, "content": "\n".join(filter(None, said))})
        results = step.get("observation", {}).get("results", ())
        messages += [{"role": "tool", "content": result["content"]} for result in results]
    return chat_length(messages, row["agent"].get("tool_definitions", ()), target)


ATIF = Format(
    view="sft",
    schema=pa.schema(
        [
            *((name, pa.string()) for name in ("schema_version", "trajectory_id")),
            *(
                pa.field(name, pa.string(), metadata=JSON_TEXT)
                for name in ("agent", "steps", "extra")
            ),
        ]
    ),
    convert=chat_converter(_trajectory, weights=True, whole=True),
    length=_length,
    suffix=".jsonl",
    more_columns=_PROBLEM,
)
