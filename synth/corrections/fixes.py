"""Replacement steps that need no model, and endings borrowed from a route."""

from collections.abc import Iterator
from dataclasses import dataclass

from corrigo.storage.records.segments import Kind, Origin, Segment
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.gates import repeats_wrong_step
from corrigo.synth.corrections.leaks import leaks
from corrigo.synth.corrections.proposal import trained
from corrigo.synth.corrections.routes import Route
from corrigo.synth.corrections.style import (
    answer_line,
    opening_of,
    wants_box,
    without_annotations,
)
from corrigo.synth.corrections.wording import worded
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.boxes import last_box
from corrigo.synth.tasks.maths.equations import equations, false_equations, numbers
from corrigo.synth.tasks.maths.repair.operations import Operation, operation_of
from corrigo.synth.tasks.maths.repair.recalculate import carried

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


def can_join(case: Case, route: Route) -> bool:
    """Whether we can tell where on the route the prefix stands."""
    if case.is_arithmetic:
        return case.gold in route.results
    return not case.cut or route.after(case.prefix) != route.steps


def borrowed(case: Case, route: Route, steps: tuple[str, ...]) -> list[Segment]:
    """A route's steps as the end of a solution."""
    text = case.gap.join(steps)
    ending = ""
    if not steps or not _concludes(case, steps[-1]):
        ending = case.gap * bool(steps) + answer_line(case.attempt, case.problem.answer)
    return [
        trained(text, Kind.CONTINUATION, route.origin),
        trained(ending, Kind.CONTINUATION, Origin.TEMPLATE),
    ]


def _concludes(case: Case, step: str) -> bool:
    if last_box(step) is not None:
        return True
    if wants_box(case.attempt) or "Answer:" in case.attempt.prompt:
        return False
    last_line = step.rpartition("\n")[2]
    return not equations(last_line) and [n.value for n in numbers(last_line)][-1:] == [case.gold]


def _candidates(kit: Kit, case: Case, longer: bool) -> Iterator[Fix]:
    opening = opening_of(case.wrong_step)
    if exact := _exact(case):
        yield Fix(exact.rstrip() + case.gap, Origin.TEMPLATE, "exact")
    # One reference and one sibling: further siblings mostly take the same steps.
    routes = {route.origin: route for route in reversed(case.routes) if can_join(case, route)}
    for route in sorted(routes.values(), key=case.routes.index):
        missing = route.after(case.prefix)
        if case.is_arithmetic and not any(map(equations, missing)):
            continue
        for count in range(1, min(len(missing), _MOST_STEPS if longer else 1) + 1):
            text = opening + case.gap.join(missing[:count]) + case.gap
            yield Fix(text, route.origin, "borrowed", route)
        if missing and (plan := _plan(kit, case, missing[0])):
            yield Fix(opening + plan + case.gap, Origin.TEMPLATE, "plan", route)


def _exact(case: Case) -> str | None:
    """The wrong step with its arithmetic mended, unless that leads off every known route."""
    step = without_annotations(case.wrong_step)
    mended = carried(step) if false_equations(step) else None
    if mended is None or not (found := equations(mended)):
        return None
    on_route = any(found[-1].value in route.values for route in case.routes)
    return mended if on_route or not case.routes else None


def _plan(kit: Kit, case: Case, step: str) -> str | None:
    """For a last step, which would give the answer: what to do, short of doing it."""
    found = equations(step)
    if len(found) != 1 or found[0].value != case.gold:
        return None
    if (operation := operation_of(found[0])) is None:
        return None
    return worded(kit, case, "correct_plan", do=operation.words(), parts=_in_parts(operation))


def _in_parts(operation: Operation) -> dict[str, object] | None:
    """A two-number calculation split at the tens, as one does it in the head."""
    if len(operation.values) != 2 or any(v.denominator > 1 or v < 0 for v in operation.values):
        return None
    a, b = map(int, operation.values)
    if operation.verb == "multiply" and (b < 11 or not b % 10):
        a, b = b, a
    ones = b % 10
    tens = b - ones
    if operation.verb == "divide" or not tens or not ones:
        return None
    first = {"add": a + tens, "subtract": a - tens, "multiply": a * tens}[operation.verb]
    return {"verb": operation.verb, "a": a, "b": b, "tens": tens, "ones": ones, "first": first}
