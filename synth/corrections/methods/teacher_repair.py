"""SCOPE: the policy's sound prefix stays, and a stronger model writes the rest."""

from corrigo.storage.records.corrections import Family
from corrigo.storage.records.segments import Origin
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal
from corrigo.synth.corrections.style import opening_of
from corrigo.synth.corrections.teacher import fix_and_rest, teacher_ending
from corrigo.synth.kit import Kit


@method(Family.INTERVENTION, needs="teacher", asks={"teacher": ["correct_repair"]})
async def teacher_repair(kit: Kit, case: Case, retry: int) -> Outcome:
    rest = await teacher_ending(kit, case, "correct_repair", retry)
    opening = opening_of(case.wrong_step)
    text = opening + rest.text.removeprefix(opening_of(rest.text))
    return Proposal((*case.kept(), *fix_and_rest(text, Origin.TEACHER)), truncated=rest.truncated)
