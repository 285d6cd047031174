"""LEMMA's fresh restart: own the mistake, and solve the problem again from the start."""

from corrigo.storage.records.corrections import Family
from corrigo.storage.records.segments import Origin
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.fixes import borrowed, lender
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Rejected
from corrigo.synth.corrections.reflections import reflect, reflected, smoothed
from corrigo.synth.corrections.teacher import teacher_ending
from corrigo.synth.kit import Kit


@method(Family.REFLECTION, asks={"teacher": ["correct_restart", "correct_smooth"]})
async def fresh_restart(kit: Kit, case: Case, retry: int) -> Outcome:
    """It aims at a correct sibling, or else the reference. With no teacher it takes their text."""
    routes = sorted(case.routes, key=lambda route: route.sibling_id is None)
    if not kit.teacher and retry >= len(routes):
        return None
    reflection = await reflect(kit, case, restart=True)
    if isinstance(reflection, Rejected):
        return None if retry else reflection
    if not kit.teacher:
        route = routes[retry]
        ending = borrowed(case, route, route.steps)
        return reflected(case, reflection, ending, restart=True, evidence=lender(route))
    aim = "\n".join(routes[retry % len(routes)].steps) if routes else None
    again = await teacher_ending(kit, case, "correct_restart", retry, restart=True, solution=aim)
    reflection = await smoothed(kit, case, reflection)
    correction = [again.segment(Origin.TEACHER)]
    return reflected(case, reflection, correction, truncated=again.truncated, restart=True)
