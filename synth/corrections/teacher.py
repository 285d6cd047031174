"""Ask the teacher about a case. It is never asked to continue a turn: hosted models cannot."""

from dataclasses import replace

from corrigo.storage import spans
from corrigo.storage.records.segments import Kind, Origin, Segment
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.proposal import trained
from corrigo.synth.corrections.rollouts import Rollout, rollout_of
from corrigo.synth.corrections.style import answer_line
from corrigo.synth.engines.protocol import Request
from corrigo.synth.kit import Kit
from corrigo.synth.steps import split_steps
from corrigo.synth.tasks.task import chat


def briefing(case: Case) -> dict[str, object]:
    """What every `correct_` prompt can use."""
    return {
        "question": case.problem.question,
        "prompt": case.attempt.prompt,
        "prefix": case.prefix.strip(),
        "wrong_step": case.wrong_step.strip(),
        "solution": "\n".join(case.routes[0].steps) if case.routes else None,
        "answer_line": answer_line(case.attempt, "..."),
    }


async def ask_teacher(
    kit: Kit, case: Case, template: str, retry: int, max_tokens: int | None = None, **values: object
) -> Rollout:
    assert kit.teacher is not None
    request = Request(
        messages=chat(kit.prompts.render(template, **(briefing(case) | values))),
        sampling=replace(kit.sampling, max_tokens=max_tokens or kit.sampling.max_tokens),
        purpose=template,
        retry=retry,
    )
    reply = rollout_of(await kit.teacher.complete(request))
    return replace(reply, text=spans.after_thought(reply.text).strip())


async def teacher_ending(
    kit: Kit, case: Case, template: str, retry: int, *, restart: bool = False, **values: object
) -> Rollout:
    """The teacher's text up to the answer, from the wrong step's place or from the start."""
    reply = await ask_teacher(kit, case, template, retry, None, **values)
    text = reply.text if restart else reply.text.removeprefix(case.prefix.strip()).lstrip()
    if case.in_thought:
        working, _, last = text.rpartition("\n")
        text = (working.rstrip() or last) + spans.marks_in(case.attempt.response).closing + last
    return replace(reply, text=text)


def fix_and_rest(text: str, origin: Origin) -> list[Segment]:
    fix = "".join(split_steps(text)[:1])
    return [trained(fix, Kind.FIX, origin), trained(text[len(fix) :], Kind.CONTINUATION, origin)]
