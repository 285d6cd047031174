"""R³L: reflect on a failure, retry from the pivot with that in view, and keep only the retry."""

from dataclasses import replace

from corrigo.storage import spans
from corrigo.storage.records.corrections import Family
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal
from corrigo.synth.corrections.rollouts import go_on
from corrigo.synth.corrections.teacher import briefing
from corrigo.synth.kit import Kit

_REFLECTION_TOKENS = 96


@method(Family.REFLECTION, needs="policy", asks={"policy": ["correct_reflect", "correct_retry"]})
async def reflect_retry(kit: Kit, case: Case, retry: int) -> Outcome:
    """The policy sees neither the reference nor the answer, only where it went wrong."""
    assert kit.policy is not None
    ask = kit.prompts.render("correct_reflect", **briefing(case))
    request = replace(
        kit.request(ask, purpose="correct_reflect", retry=retry),
        sampling=replace(kit.sampling, max_tokens=_REFLECTION_TOKENS),
        thinking=False,
    )
    reflection = spans.after_thought((await kit.policy.complete(request)).text).strip()
    guidance = kit.prompts.render("correct_retry", reflection=reflection, **briefing(case))
    rest = await go_on(kit, case, case.prefix, retry, guidance=guidance)
    segments = (*case.kept(train=False), rest.segment())
    return Proposal(segments, truncated=rest.truncated, evidence={"guidance": reflection})
