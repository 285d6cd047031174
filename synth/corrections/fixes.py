"""Replacement steps that need no model, and endings borrowed from a route."""

from collections.abc import Iterator
from dataclasses import dataclass

from corrigo.storage.records.segments import Kind, Origin, Segment
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.gates import repeats_wrong_step
from corrigo.synth.corrections.leaks import leaks
from corrigo.synth.corrections.proposal import trained
from corrigo.synth.corrections.routes import Route
from corrigo.synth.corrections.style import answer_line, opening_of
from corrigo.synth.kit import Kit

_MOST_STEPS = 8


@dataclass(frozen=True)
class Fix:
    text: str
    """It reads on from the prefix, and ends with the space before the next step."""
    origin: Origin
    how: str
    """exact, borrowed or plan."""
    route: Route | None = None

    def segment(self) -> Segment:
        return trained(self.text, Kind.FIX, self.origin)

    def evidence(self) -> dict[str, object]:
        return {"fix": self.how} | (lender(self.route) if self.route else {})


def lender(route: Route) -> dict[str, object]:
    return {"sibling_id": route.sibling_id} if route.sibling_id else {"uses_reference": True}


async def fixes(kit: Kit, case: Case, *, longer: bool = False) -> list[Fix]:
    """The steps that could stand in the wrong one's place without giving the answer, best first.

    With `longer`, fixes of two and more borrowed steps follow. A thought gets none.
    """
    found: dict[str, Fix] = {}
    for fix in () if case.in_thought else _candidates(kit, case, longer):
        is_new = fix.text not in found and not repeats_wrong_step(case, fix.text, alone=True)
        if is_new and not await leaks(kit, case, fix.text):
            found[fix.text] = fix
    return list(found.values())


def borrowed(case: Case, route: Route, steps: tuple[str, ...]) -> list[Segment]:
    """A route's steps as the end of a solution."""
    text = case.gap.join(steps)
    ending = ""
    if not steps or not case.concludes(route, steps[-1]):
        ending = case.gap * bool(steps) + answer_line(case.attempt, case.problem.answer)
    return [
        trained(text, Kind.CONTINUATION, route.origin),
        trained(ending, Kind.CONTINUATION, Origin.TEMPLATE),
    ]


def _candidates(kit: Kit, case: Case, longer: bool) -> Iterator[Fix]:
    opening = opening_of(case.wrong_step)
    if exact := case.mended_step():
        yield Fix(exact.rstrip() + case.gap, Origin.TEMPLATE, "exact")
    # One reference and one sibling: further siblings mostly take the same steps.
    routes = {route.origin: route for route in reversed(case.routes) if case.can_join(route)}
    for route in sorted(routes.values(), key=case.routes.index):
        missing = route.after(case.prefix)
        if case.is_checkable and not any(map(case.results, missing)):
            continue
        for count in range(1, min(len(missing), _MOST_STEPS if longer else 1) + 1):
            text = opening + case.gap.join(missing[:count]) + case.gap
            yield Fix(text, route.origin, "borrowed", route)
        if missing and (plan := case.plan(missing[0])):
            yield Fix(
                opening + case.worded(kit, "correct_plan", **plan) + case.gap,
                Origin.TEMPLATE,
                "plan",
                route,
            )
