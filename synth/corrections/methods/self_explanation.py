"""ExPO: told the gold answer, the policy explains it. Only the question stays in the prompt."""

from corrigo.storage.records.corrections import Family
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.leaks import leaks
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal, Rejected
from corrigo.synth.corrections.rollouts import go_on
from corrigo.synth.corrections.teacher import briefing
from corrigo.synth.kit import Kit
from corrigo.synth.steps import split_steps


@method(Family.INTERVENTION, needs="policy", asks={"policy": ["correct_explain"]}, probed=True)
async def self_explanation(kit: Kit, case: Case, retry: int) -> Outcome:
    """A matching answer proves nothing here, so the steps before it must lead to it."""
    guidance = kit.prompts.render("correct_explain", answer=case.problem.answer, **briefing(case))
    explanation = await go_on(kit, case, "", retry, guidance=guidance)
    segments = (explanation.segment(),)
    working = ""
    for step in split_steps(explanation.text):
        if await leaks(kit, case, step):
            worked_out = case.results(step) if case.is_checkable else working
            if not worked_out and not explanation.truncated:
                return Rejected("leak", "it states the answer before working it out", segments)
            break
        working += step
    # Where code cannot follow the working, the policy must find the answer from the working alone.
    probe = None if case.is_checkable else working
    return Proposal(segments, truncated=explanation.truncated, probe=probe)
