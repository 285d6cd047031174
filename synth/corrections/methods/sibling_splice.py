"""Agent-R: cut a bad path after its first bad step, reflect, and go on with a good sibling."""

from corrigo.storage.records.corrections import Family
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.fixes import borrowed, lender
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Rejected
from corrigo.synth.corrections.reflections import reflect, reflected
from corrigo.synth.kit import Kit


@method(Family.REFLECTION)
async def sibling_splice(kit: Kit, case: Case, retry: int) -> Outcome:
    """The sibling is taken from where the two part: what the prefix has worked out is skipped."""
    routes = [route for route in case.routes if route.sibling_id]
    if retry >= len(routes) or case.in_thought:
        return None
    route = routes[retry]
    # A sibling that passes over none of the prefix's calculations starts from the beginning.
    apart = route.after(case.prefix) == route.steps and bool(case.results(case.prefix))
    restart = bool(case.cut) and (apart or not case.can_join(route))
    steps = route.steps if restart else route.after(case.prefix)
    reflection = await reflect(kit, case, then="\n".join(steps), restart=restart)
    if isinstance(reflection, Rejected):
        return None if retry else reflection
    ending = borrowed(case, route, steps)
    return reflected(case, reflection, ending, restart=restart, evidence=lender(route))
