"""InT: with the reference in view, the policy writes one step in place of its wrong one."""

from corrigo.storage.records.corrections import Family
from corrigo.storage.records.segments import Kind, Origin
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.fixes import lender
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal, Rejected, trained
from corrigo.synth.corrections.rollouts import go_on
from corrigo.synth.corrections.routes import origin_of
from corrigo.synth.corrections.teacher import briefing, first_step
from corrigo.synth.kit import Kit

_FEWEST_TOKENS = 64


@method(Family.INTERVENTION, needs="policy", asks={"policy": ["correct_intervene"]}, probed=True)
async def self_intervention(kit: Kit, case: Case, retry: int) -> Outcome:
    """It writes on from its own prefix, which keeps the step in its own voice."""
    if not case.routes:
        return None
    guidance = kit.prompts.render("correct_intervene", **briefing(case))
    # At some four characters to a token, this is twice the length of the step that it replaces.
    limit = min(max(_FEWEST_TOKENS, len(case.wrong_step) // 2), kit.sampling.max_tokens)
    written = await go_on(kit, case, case.prefix, retry, guidance=guidance, max_tokens=limit)
    text = first_step(case, written.text)
    origin = origin_of(text, case.routes, Origin.POLICY)
    segments = (*case.kept(), trained(text + case.gap, Kind.FIX, origin))
    truncated = written.truncated and text == written.text
    if not truncated and not case.has_substance(text):
        return Rejected("format", "it only announces a step, or restates the question", segments)
    evidence = {"fix": "written"} | lender(case.routes[0])
    return Proposal(segments, finished=False, truncated=truncated, evidence=evidence)
