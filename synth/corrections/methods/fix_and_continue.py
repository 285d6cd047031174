"""LEMMA's fix-and-continue: repair the wrong step, and finish by the same route."""

from corrigo.storage.records.corrections import Family
from corrigo.storage.records.segments import Origin, Segment
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.fixes import borrowed, can_join, fixes, lender
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Rejected
from corrigo.synth.corrections.reflections import reflect, reflected, smoothed
from corrigo.synth.corrections.rollouts import go_on
from corrigo.synth.corrections.teaching import fix_and_rest, teacher_ending
from corrigo.synth.kit import Kit


@method(Family.REFLECTION)
async def fix_and_continue(kit: Kit, case: Case, retry: int) -> Outcome:
    """The teacher writes the rest if there is one, or else the policy, or else the reference."""
    reflection = await reflect(kit, case)
    if isinstance(reflection, Rejected):
        return None if retry else reflection
    if kit.teacher:
        rest = await teacher_ending(kit, case, "correct_repair", retry)
        reflection = await smoothed(kit, case, reflection)
        correction = fix_and_rest(rest.text, Origin.TEACHER)
        return reflected(case, reflection, correction, truncated=rest.truncated)
    candidates = await fixes(kit, case, longer=True) if kit.policy else []
    if not candidates:
        return None if retry else _from_the_reference(case, reflection)
    index = min(retry, len(candidates) - 1)
    fix = candidates[index]
    # The policy does not see the error: a small model repeats what it has just read.
    rest = await go_on(kit, case, case.prefix + fix.text, retry - index)
    correction = [fix.segment(), rest.segment()]
    return reflected(
        case, reflection, correction, truncated=rest.truncated, evidence=fix.evidence()
    )


def _from_the_reference(case: Case, reflection: Segment) -> Outcome:
    for route in case.routes:
        if route.origin is Origin.REFERENCE and can_join(case, route):
            ending = borrowed(case, route, route.after(case.prefix), case.prefix + case.wrong_step)
            return reflected(case, reflection, ending, evidence=lender(route))
    return None
