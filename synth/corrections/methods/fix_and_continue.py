"""LEMMA's fix-and-continue: repair the wrong step, and finish by the same route."""

from corrigo.storage.records.corrections import Family
from corrigo.storage.records.segments import Origin
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.fixes import borrowed, fixes, lender
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Rejected
from corrigo.synth.corrections.reflections import reflect, reflected, smoothed
from corrigo.synth.corrections.rollouts import go_on
from corrigo.synth.corrections.teacher import repaired
from corrigo.synth.kit import Kit


@method(Family.REFLECTION, asks={"teacher": ["correct_repair", "correct_smooth"], "policy": []})
async def fix_and_continue(kit: Kit, case: Case, retry: int) -> Outcome:
    """The teacher writes the rest if there is one, or else the policy, or else the reference."""
    if kit.teacher:
        return await _by_the_teacher(kit, case, retry)
    candidates = await fixes(kit, case, longer=True) if kit.policy else []
    if not candidates:
        return None if retry else await _from_the_reference(kit, case)
    index = min(retry, len(candidates) - 1)
    fix = candidates[index]
    reflection = await reflect(kit, case, then=fix.text if fix.how == "borrowed" else "")
    if isinstance(reflection, Rejected):
        return None if retry else reflection
    # The policy does not see the error: a small model repeats what it has just read.
    rest = await go_on(kit, case, case.prefix + fix.text, retry - index)
    correction = [fix.segment(), rest.segment()]
    return reflected(
        case, reflection, correction, truncated=rest.truncated, evidence=fix.evidence()
    )


async def _by_the_teacher(kit: Kit, case: Case, retry: int) -> Outcome:
    reflection = await reflect(kit, case)
    if isinstance(reflection, Rejected):
        return None if retry else reflection
    correction, truncated = await repaired(kit, case, retry)
    reflection = await smoothed(kit, case, reflection)
    return reflected(case, reflection, correction, truncated=truncated)


async def _from_the_reference(kit: Kit, case: Case) -> Outcome:
    route = next((route for route in case.routes if route.origin is Origin.REFERENCE), None)
    if route is None or not case.can_join(route):
        return None
    steps = route.after(case.prefix)
    reflection = await reflect(kit, case, then="\n".join(steps))
    if isinstance(reflection, Rejected):
        return reflection
    ending = borrowed(case, route, steps)
    return reflected(case, reflection, ending, evidence=lender(route))
