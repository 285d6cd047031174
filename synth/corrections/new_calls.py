"""Have a model write a call and nothing else. Left free, a small one apologises and gives up."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from corrigo.storage import spans
from corrigo.storage.records.segments import Role
from corrigo.synth.corrections.case import Case
from corrigo.synth.engines.protocol import Request
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.episode import Rollout
from corrigo.synth.tasks.task import chat
from corrigo.synth.tasks.trace import Exchange, reply
from corrigo.synth.tools.calls import FENCE, PYTHON, SEARCH, Call, native_calls, spelt_call

# By style: the one tool that it spells in its own way, its argument, and what stands around that.
_INLINE = {
    "code": (PYTHON, "code", f"{FENCE}python\n", f"\n{FENCE}\n"),
    "tags": (SEARCH, "query", "<search>", "</search>\n"),
}


async def policy_turn(
    kit: Kit,
    case: Case,
    history: Sequence[Exchange],
    sample: int,
    *,
    note: str = "",
    retry: int = 0,
    must_call: bool = True,
) -> tuple[str, bool]:
    """What the policy says next with `note` in view, and whether it ends in a whole call."""
    assert kit.task.tools is not None
    prompt = case.attempt.prompt if history else f"{case.attempt.prompt}\n\n{note}".strip()
    request = replace(
        kit.request("", purpose="correct_call", sample=sample, retry=retry),
        messages=chat(prompt, case.attempt.system),
    )
    name, _, opening, _ = _INLINE.get(kit.task.tools.style, [""] * 4)
    schema = must_call and name not in kit.toolbox(case.problem).tools
    if schema:
        # Unlike an opened tag, a schema also works on a server that cannot continue a turn.
        request = replace(request, schema=_schema(_functions(kit, case)), thinking=False)
    rollout = Rollout(kit, request, case.problem)
    said, is_call = await rollout.speak(_noted(history, note), opening * (must_call and not schema))
    if schema and not is_call and (call := _read(said)):
        return _spelled(kit, call), True
    return "" if rollout.truncated else said, is_call


async def teacher_call(
    kit: Kit,
    case: Case,
    before: Sequence[Exchange],
    wrong: Exchange,
    fault: str | None,
    sample: int,
) -> str | None:
    """A call in place of the wrong turn. The teacher is shown neither the gold nor a solution."""
    assert kit.teacher is not None
    functions = _functions(kit, case)
    prompt = kit.prompts.render(
        "correct_call_teacher",
        question=case.problem.question,
        tools=[json.dumps(function, ensure_ascii=False) for function in functions],
        turns=[(spans.untagged(e.said).strip(), e.output.strip()) for e in before],
        wrong_turn=spans.untagged(wrong.said).strip(),
        output=wrong.output.strip(),
        fault=fault,
    )
    request = Request(
        messages=chat(prompt),
        sampling=kit.sampling,
        purpose="correct_call_teacher",
        sample=sample,
        schema=_schema(functions),
    )
    call = _read((await kit.teacher.complete(request)).text)
    return _spelled(kit, call) if call else None


def _noted(history: Sequence[Exchange], note: str) -> Sequence[Exchange]:
    """It joins the last output, since some templates refuse a user's turn after a tool's."""
    if not note or not history:
        return history
    *others, last = history[-1].replies or (reply("", Role.USER),)
    replies = (*others, replace(last, text=f"{last.text}{note}\n"))
    return [*history[:-1], replace(history[-1], replies=replies)]


def _functions(kit: Kit, case: Case) -> list[dict[str, Any]]:
    return [tool.declaration["function"] for tool in kit.toolbox(case.problem).tools.values()]


def _schema(functions: Iterable[dict[str, Any]]) -> dict[str, Any]:
    closed, calls = {"type": "object", "additionalProperties": False}, []
    definitions: dict[str, Any] = {}
    for function in functions:
        arguments = closed | function.get("parameters", {})
        definitions |= arguments.pop("$defs", {})  # References to them start from the top.
        parts = {"name": {"type": "string", "enum": [function["name"]]}, "arguments": arguments}
        calls.append(closed | {"properties": parts, "required": list(parts)})
    schema: dict[str, Any] = {"type": "object", "anyOf": calls} if calls[1:] else calls[0]
    return schema | {"$defs": definitions} if definitions else schema


def _read(text: str) -> Call | None:
    """The call in a reply, which a server that ignores schemas may have put among words."""
    text = spans.after_thought(text)
    body = text[text.find("{") : text.rfind("}") + 1] if "{" in text else ""
    calls = native_calls(f"<tool_call>{body}</tool_call>")
    return next((call for call in calls if call.name), None)


def _spelled(kit: Kit, call: Call) -> str:
    """As the policy writes a call in the task's style."""
    assert kit.task.tools is not None
    name, argument, opening, closing = _INLINE.get(kit.task.tools.style, [""] * 4)
    if call.name == name and isinstance(text := call.arguments.get(argument), str):
        return opening + text.strip() + closing
    return spelt_call({"name": call.name, "arguments": call.arguments})
