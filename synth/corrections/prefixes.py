"""Whether there is evidence that a prefix is sound. Without any, it gets no loss.

A trusted finding is not enough. When one misses, the real error is mostly earlier, in the prefix.
"""

import json

from corrigo.storage.records.attempts import Purpose
from corrigo.storage.records.segments import Kind, Origin
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.proposal import Proposal
from corrigo.synth.tasks.maths.equations import equations


def is_vouched_for(case: Case, proposal: Proposal) -> bool:
    if not proposal.prefix:
        return True
    if case.diagnosis is None or (case.attempt.turns and proposal.prefix != case.prefix):
        return True  # It is cut at a failed call, or wherever its method knows to cut.
    if case.is_guess:
        return False
    planted = case.attempt.purpose is Purpose.INJECTED and case.attempt.model == "rule"
    rolled_out = "rollout" in _locators(case)
    return planted or rolled_out or _policy_goes_on(proposal) or _serves_a_solution(case, proposal)


def _locators(case: Case) -> set[str]:
    """Those that name the step."""
    assert case.diagnosis is not None
    others = json.loads(case.diagnosis.evidence).get("others", {})
    agreeing = (
        name for name, at in others.items() if at["step"] == case.diagnosis.first_error_step
    )
    return {case.diagnosis.locator, *agreeing}


def _policy_goes_on(proposal: Proposal) -> bool:
    """Whether the policy reaches the gold from it. Rollouts will ask that of a lone step."""
    new = (s for s in proposal.segments if s.kind not in (Kind.PREFIX, Kind.TOOL_OUTPUT))
    unaided = all(s.kind is Kind.CONTINUATION and s.origin is Origin.POLICY for s in new)
    return unaided or not proposal.finished


def _serves_a_solution(case: Case, proposal: Proposal) -> bool:
    """Whether each step works out what a right solution needs. Words alone show nothing."""
    found = [equations(step) for step in case.attempt.steps[: case.cut]]
    if not all(found):
        return False
    if not case.routes:
        # The gates follow the correction's own numbers, and mask a prefix that is of no use to it.
        return case.is_arithmetic and not proposal.restart
    results = {result for route in case.routes for result in route.results}
    return all(equation.value in results for made in found for equation in made)
