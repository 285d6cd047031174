"""Rollback for plain text: cut before the wrong step, and let the policy try again."""

from corrigo.storage.records.corrections import Family
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal
from corrigo.synth.corrections.rollouts import go_on
from corrigo.synth.kit import Kit


@method(Family.ROLLBACK, needs="policy")
async def resample(kit: Kit, case: Case, retry: int) -> Outcome:
    rest = await go_on(kit, case, case.prefix, retry)
    return Proposal((*case.kept(), rest.segment()), truncated=rest.truncated)
