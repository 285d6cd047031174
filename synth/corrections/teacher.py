"""Ask the teacher about a case. It is never asked to continue a turn: hosted models cannot."""

from dataclasses import replace

from corrigo.storage import spans
from corrigo.storage.records.segments import Kind, Origin, Segment
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.proposal import trained
from corrigo.synth.corrections.rollouts import Rollout, go_on, rollout_of
from corrigo.synth.corrections.style import answer_line, opening_of
from corrigo.synth.engines.protocol import Request
from corrigo.synth.kit import Kit
from corrigo.synth.steps import split_steps
from corrigo.synth.tasks.task import chat


def briefing(case: Case) -> dict[str, object]:
    """What every `correct_` prompt can use."""
    return {
        "question": case.problem.question,
        "prompt": case.attempt.prompt,
        "prefix": spans.untagged(case.prefix).strip(),
        "wrong_step": spans.untagged(case.wrong_step).strip(),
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
    text = (
        reply.text if restart else reply.text.removeprefix(str(briefing(case)["prefix"])).lstrip()
    )
    if case.in_thought:
        working, _, last = text.rpartition("\n")
        text = (working.rstrip() or last) + spans.marks_in(case.attempt.response).closing + last
    return replace(reply, text=text)


async def repaired(
    kit: Kit, case: Case, retry: int, opening: str | None = None
) -> tuple[list[Segment], bool]:
    """The teacher's fix, with `opening` for its own, and the rest. Also whether that is cut off.

    Inside a thought the rest is the policy's: it carries on in its own voice, and answers.
    """
    ending = await teacher_ending(kit, case, "correct_repair", retry)
    text = (
        ending.text
        if opening is None
        else opening + ending.text.removeprefix(opening_of(ending.text))
    )
    if not (case.in_thought and kit.policy):
        fix = "".join(split_steps(text)[:1])
        parts = ((fix, Kind.FIX), (text[len(fix) :], Kind.CONTINUATION))
        return [trained(part, kind, Origin.TEACHER) for part, kind in parts], ending.truncated
    fix = first_step(case, spans.before_closing(text)) + case.gap
    # A reflection's fix follows the wrong step, and so lacks the tag that such a step may hold.
    start = case.prefix or spans.leading_tag(case.wrong_step) * (not spans.openings(fix))
    rest = await go_on(kit, case, start + fix, retry)
    return [trained(fix, Kind.FIX, Origin.TEACHER), rest.segment()], rest.truncated


def first_step(case: Case, text: str) -> str:
    """Up to the first step that does something, with any words that only announce it."""
    steps = split_steps(text)
    count = next((i for i, step in enumerate(steps, 1) if case.has_substance(step)), len(steps))
    return "".join(steps[:count]).rstrip()
