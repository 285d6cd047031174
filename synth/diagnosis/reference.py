"""The `reference` locator: the step at which the attempt's quantities leave every right route."""

from dataclasses import replace

from corrigo.synth.diagnosis.arithmetic import first_slip, slip_finding
from corrigo.synth.diagnosis.calculation_clues import add_calculation_clues
from corrigo.synth.diagnosis.case import Case, Finding
from corrigo.synth.diagnosis.clues import Clues, add_context
from corrigo.synth.diagnosis.hazard import first_error_chances
from corrigo.synth.diagnosis.mistakes import name_mistake
from corrigo.synth.diagnosis.prose_clues import add_prose_clues
from corrigo.synth.diagnosis.routes import Route, guess_solution, read_route
from corrigo.synth.diagnosis.working import value_of
from corrigo.synth.kit import Kit

# The hazard model was fitted on references. These scale its confidence for weaker guides.
_TRUST = {"reference": 1.0, "sibling": 0.95, "search": 0.85, "gold": 0.6}
# A solution that works by algebra or argument shows only some of the quantities on its way.
_IF_ONLY_IN_PART = 0.8
_CLEARED = {"same_calculation"}


async def locate(kit: Kit, case: Case) -> Finding | None:
    if not any(case.working.mentions):
        return None
    guide, route, clues = examine(case)
    chances = first_error_chances([step.signs for step in clues])
    # A right calculation with nothing against it is not blamed for want of a better suspect.
    step = max(range(len(clues)), key=lambda i: (clues[i].signs != _CLEARED, chances[i]))
    confidence = chances[step] * _TRUST[guide if route.calculations else "gold"]
    if route.calculations and not any(right.gives(route.gold) for right in route.calculations):
        confidence *= _IF_ONLY_IN_PART
    slip = first_slip(case.working)
    if slip and slip[0] == step:
        finding = slip_finding(*slip, confidence)
    else:
        finding = name_mistake(case, route, clues[step], step, confidence)
    evidence = {"guide": guide, "signs": sorted(clues[step].signs), **finding.evidence}
    return replace(finding, evidence=evidence)


def examine(case: Case) -> tuple[str, Route, list[Clues]]:
    """The best guide that the problem has, its route, and what each step shows beside it."""
    solutions: tuple[str, ...]
    if case.reference:
        guide, solutions = "reference", (case.reference,)
    elif case.siblings:
        guide, solutions = "sibling", case.siblings
    elif guess := guess_solution(case.question, case.gold):
        guide, solutions = "search", (guess,)
    else:
        guide, solutions = "gold", ()
    route = read_route(case.question, case.gold, solutions)
    clues, answer = [Clues() for _ in case.steps], value_of(case.attempt.answer)
    add_calculation_clues(clues, case.working, route, answer)
    add_prose_clues(clues, case.working, route, case.question, answer)
    if slip := first_slip(case.working):
        clues[slip[0]].signs = {"false_equation"} | (clues[slip[0]].signs & {"astray"})
    add_context(clues)
    return guide, route, clues
