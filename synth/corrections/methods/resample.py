"""Rollback for plain text: cut before the wrong step, and let the policy try again."""

import json

from corrigo.storage.records.corrections import Family
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal
from corrigo.synth.corrections.rollouts import go_on
from corrigo.synth.kit import Kit


@method(Family.ROLLBACK, needs="policy")
async def resample(kit: Kit, case: Case, retry: int) -> Outcome:
    rest = await go_on(kit, case, case.prefix, sample_to_try(case, retry))
    return Proposal((*case.kept(), rest.segment()), truncated=rest.truncated)


def sample_to_try(case: Case, retry: int) -> int:
    """First those that `rollout` saw succeed from here, which are paid for, and then new ones."""
    if case.diagnosis is None or case.cut != case.diagnosis.first_error_step:
        return retry
    outcomes = json.loads(case.diagnosis.evidence).get("outcomes", [])
    reached = [sample for sample, is_right in enumerate(outcomes) if is_right]
    return reached[retry] if retry < len(reached) else len(outcomes) + retry - len(reached)
