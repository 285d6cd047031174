"""InT's single replacement step, made by rule for a policy that is too weak to write its own."""

from corrigo.storage.records.corrections import Family
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.fixes import fixes
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal
from corrigo.synth.kit import Kit


@method(Family.INTERVENTION, probed=True)
async def step_patch(kit: Kit, case: Case, retry: int) -> Outcome:
    """The step with its arithmetic mended, or the next one of the reference or a sibling."""
    candidates = [] if case.is_guess else await fixes(kit, case)
    if retry >= len(candidates):
        return None
    fix = candidates[retry]
    return Proposal((*case.kept(), fix.segment()), finished=False, evidence=fix.evidence())
