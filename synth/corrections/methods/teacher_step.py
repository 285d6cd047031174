"""InT with a teacher: it writes one step in place of the wrong one, and the policy finishes.

All but that step is in the policy's own words, which a small model learns from best.
"""

from corrigo.storage.records.corrections import Family
from corrigo.storage.records.segments import Kind, Origin
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.leaks import leaks
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal, Rejected, trained
from corrigo.synth.corrections.rollouts import go_on
from corrigo.synth.corrections.style import opening_of
from corrigo.synth.corrections.teacher import ask_teacher, briefing, first_step
from corrigo.synth.kit import Kit


@method(Family.INTERVENTION, needs="teacher", asks={"teacher": ["correct_step"]})
async def teacher_step(kit: Kit, case: Case, retry: int) -> Outcome:
    if kit.policy is None:
        return None
    written = await ask_teacher(kit, case, "correct_step", retry)
    new = written.text.removeprefix(str(briefing(case)["prefix"])).lstrip()
    step = first_step(case, new)
    text = opening_of(case.wrong_step) + step.removeprefix(opening_of(step)) + case.gap
    start = (*case.kept(), trained(text, Kind.FIX, Origin.TEACHER))
    if not step or (written.truncated and step == new):
        return Rejected("truncation", "the teacher wrote no whole step", start)
    if await leaks(kit, case, text):
        return Rejected("leak", "the teacher's step gives the answer away", start)
    rest = await go_on(kit, case, case.prefix + text, retry)
    return Proposal((*start, rest.segment()), truncated=rest.truncated)
