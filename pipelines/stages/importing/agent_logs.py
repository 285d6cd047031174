"""Agents' own formats as chat rows: ATIF, verifiers' traces and Harbor's trials."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corrigo.pipelines.stages.importing.entries import as_json
from corrigo.storage.readers.chats import text_of
from corrigo.storage.readers.columns import structured, value_at
from corrigo.storage.readers.locations import Part
from corrigo.storage.readers.rows import EXCERPT_CHARACTERS, BadRow, Fields, Row

_TRAJECTORY = ("agent", "trajectory.json")
# A task's other fields could be taken for the response.
_OF_A_TASK = ("question", "answer", "answers", "aliases", "ground_truth")


@dataclass(frozen=True)
class Trials:
    """Stands where a `Part` would, for a Harbor job. A trial's reward is in `result.json`."""

    name: str
    trajectories: tuple[Part, ...]

    def rows(self) -> Iterator[Row | BadRow]:
        for number, trajectory in enumerate(self.trajectories, 1):
            results = (row for part in _result_of(trajectory) for row in part.rows())
            result = next((row.fields for row in results if isinstance(row, Row)), {})
            outcome = {
                "task_id": result.get("task_name"),
                "trial": result.get("trial_name"),
                "reward": value_at(result, ("verifier_result", "rewards")),
            }
            for row in as_chat_rows(trajectory.rows()):
                row = row._replace(line=number)
                yield Row(number, row.fields | _filled(outcome)) if isinstance(row, Row) else row

    def sha256(self) -> str:
        parts = (part for one in self.trajectories for part in (one, *_result_of(one)))
        return hashlib.sha256("".join(str(part.sha256()) for part in parts).encode()).hexdigest()


def trials_in(name: str, parts: list[Part]) -> Trials | None:
    """The job's other files are its settings and logs."""
    found = tuple(part for part in parts if Path(part.name).parts[-2:] == _TRAJECTORY)
    return Trials(name, found) if found else None


def as_chat_rows(rows: Iterable[Row | BadRow]) -> Iterator[Row | BadRow]:
    """Any other row as it is."""
    for row in rows:
        if isinstance(row, BadRow):
            yield row
            continue
        try:
            yield from [Row(row.line, fields) for fields in _opened(row.fields)]
        except (AttributeError, LookupError, TypeError) as fault:
            reason = f"the trace does not follow its format ({type(fault).__name__}: {fault})"
            yield BadRow(row.line, reason, as_json(row.fields)[:EXCERPT_CHARACTERS])


def _result_of(trajectory: Part) -> list[Part]:
    path = Path(trajectory.name).absolute().parents[1] / "result.json"
    return [Part(str(path), (path,), trajectory.wanted)] if path.is_file() else []


def _opened(fields: Fields) -> list[Fields]:
    # In a plain row, `agent` and `task` are names and `steps` may be a count.
    has_agent = "steps" in fields and isinstance(structured(fields.get("agent")), dict)
    has_task = isinstance(fields.get("task"), dict)
    if has_agent or str(fields.get("schema_version")).startswith("ATIF"):
        return [_of_atif({key: structured(value) for key, value in fields.items()})]
    if has_task and "nodes" in fields:
        return [_of_verifiers(fields, {})]
    if has_task and "traces" in fields:
        # An episode may hold a simulated user's trace, or a judge's.
        own = [t for t in fields["traces"] if value_at(t, ("agent", "trainable")) is not False]
        return [_of_verifiers(trace, fields) for trace in own or [{**fields, "nodes": []}]]
    return [fields]


def _of_atif(trajectory: Fields) -> Fields:
    messages: list[Fields] = []
    for step in trajectory["steps"]:
        is_opening = all(message["role"] != "agent" for message in messages)
        if is_opening and messages and step["source"] == messages[-1]["role"]:
            messages[-1]["content"] += f"\n\n{text_of(step['message'])}"
        else:
            messages += _of_step(step)
    agent = trajectory["agent"]
    models = (step.get("model_name") for step in trajectory["steps"])
    about = {
        "reward": value_at(trajectory, ("final_metrics", "extra", "reward")),
        "session_id": trajectory.get("session_id"),
        "model": agent.get("model_name") or next(filter(None, models), None),
        "tools": agent.get("tool_definitions"),
    }
    return {**(trajectory.get("extra") or {}), **_filled(about), "messages": messages}


def _of_step(step: Fields) -> Iterator[Fields]:
    calls = [
        {"id": c.get("tool_call_id"), "name": c["function_name"], "arguments": c.get("arguments")}
        for c in step.get("tool_calls") or ()
    ]
    is_own = not step.get("is_copied_context") and step.get("llm_call_count") != 0
    yield {
        "role": step["source"],
        "content": text_of(step.get("message")),
        "reasoning_content": step.get("reasoning_content"),
        "tool_calls": calls,
        "weight": int(is_own),
    }
    for result in value_at(step, ("observation", "results")) or ():
        yield {
            "role": "tool" if calls else "user",
            "content": result.get("content"),
            "tool_call_id": result.get("source_call_id"),
        }


def _of_verifiers(trace: Fields, episode: Fields) -> Fields:
    """Its nodes form a tree. The branch that ends in the last one is how the rollout ended."""
    nodes, branch = trace["nodes"], list[Fields]()
    at = len(nodes) - 1 if nodes else None
    while at is not None and len(branch) < len(nodes):
        branch.append(nodes[at])
        at = nodes[at].get("parent")
    messages = [{**n["message"], "weight": int(n.get("sampled", True))} for n in reversed(branch)]
    task, rewards = trace["task"], filter(None, (trace.get("rewards") or {}).values())
    data, last_call = task.get("data") or task, (trace.get("calls") or [{}])[-1]
    scores = [r["score"] * r.get("weight", 1) if isinstance(r, dict) else r for r in rewards]
    error = next(iter(trace.get("errors") or ()), None)
    about = {
        "id": trace.get("id"),
        "task_id": task.get("key") or task.get("hash"),
        "reward": sum(scores) if trace.get("rewards") else None,
        "tools": trace.get("tools") or next((n["tools"] for n in branch if n.get("tools")), None),
        "model": last_call.get("model"),
        "global_step": value_at(episode, ("run", "work", "step")),
        "metrics": trace.get("metrics"),
        # A rollout that broke down is no mistake of the model's.
        "finish_reason": "error" if error else last_call.get("finish_reason"),
        "error": error,
    }
    prompt = data.get("prompt")
    asked = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    return _filled(
        {key: data.get(key) for key in _OF_A_TASK} | about | {"messages": messages or asked}
    )


def _filled(fields: dict[str, Any]) -> Fields:
    return {key: value for key, value in fields.items() if value is not None}
