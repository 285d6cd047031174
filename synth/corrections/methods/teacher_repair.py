"""SCOPE: the policy's sound prefix stays, and a stronger model writes the rest."""

from corrigo.storage.records.corrections import Family
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal
from corrigo.synth.corrections.style import opening_of
from corrigo.synth.corrections.teacher import repaired
from corrigo.synth.kit import Kit


@method(Family.INTERVENTION, needs="teacher", asks={"teacher": ["correct_repair"]})
async def teacher_repair(kit: Kit, case: Case, retry: int) -> Outcome:
    segments, truncated = await repaired(kit, case, retry, opening_of(case.wrong_step))
    return Proposal((*case.kept(), *segments), truncated=truncated)
