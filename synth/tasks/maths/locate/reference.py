"""The `reference` locator: the step at which the attempt's quantities leave every right route."""

import re
from dataclasses import replace

from corrigo.storage import spans
from corrigo.synth.diagnosis.calibration import confidence_of
from corrigo.synth.diagnosis.locator import Finding, Locator, WrongAttempt
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.maths.locate.arithmetic import slip_finding
from corrigo.synth.tasks.maths.locate.calculation_clues import add_calculation_clues
from corrigo.synth.tasks.maths.locate.clues import Clues, add_context
from corrigo.synth.tasks.maths.locate.hazard import first_error_chances
from corrigo.synth.tasks.maths.locate.mistakes import name_mistake
from corrigo.synth.tasks.maths.locate.problem_types import is_word_problem
from corrigo.synth.tasks.maths.locate.prose_clues import add_prose_clues
from corrigo.synth.tasks.maths.routes import Ways, guess_solution, read_ways
from corrigo.synth.tasks.maths.working import common_knowledge, quantities, value_of, working_of

_CLEARED = {"same_calculation"}
_MARKUP = re.compile(r"\*\*|\\[(\[]|\\(?:times|text|frac|div)|^#{1,3} ", re.MULTILINE)
_TERSE_STEP = 160
_MOST_STEPS = 60
# The hazard model's chance at which a finding is of the kind "clear". Solutions set out as chat
# models write them are measured only through restyled ones, which are easier, so they need more.
_CLEAR = {"terse": 0.72, "set out": 0.9}
_LIKELY = 0.5


async def locate(kit: Kit, case: WrongAttempt) -> Finding | None:
    """It abstains outside word problems, where it does no better than naming a fixed step."""
    if not is_word_problem(case.question, case.gold) or not any(working_of(case).mentions):
        return None
    # A thought tries routes and drops them, so leaving the right one is no sign of an error.
    if spans.thinks(case.attempt.response) or len(case.steps) > _MOST_STEPS:
        return None
    guide, route, clues = examine(case)
    chances = first_error_chances([step.signs for step in clues])
    # A right calculation with nothing against it is not blamed for want of a better suspect.
    step = max(range(len(clues)), key=lambda i: (clues[i].signs != _CLEARED, chances[i]))
    kind = _kind(case, guide, route, step, chances[step])
    slip = working_of(case).slip
    if slip and slip[0] == step:
        finding = slip_finding(*slip, confidence_of(kind))
    else:
        finding = name_mistake(case, route, clues[step], step, confidence_of(kind))
    evidence = {"kind": kind, "guide": guide, "signs": sorted(clues[step].signs)}
    return replace(finding, evidence={**evidence, **finding.evidence})


def _kind(case: WrongAttempt, guide: str, route: Ways, step: int, chance: float) -> str:
    strength = "likely" if chance >= _LIKELY else "faint"
    if guide not in ("reference", "sibling") or not _works_out_the_gold(route):
        return f"{strength} departure, with no worked solution"
    response = case.attempt.response
    terse = len(response) <= _TERSE_STEP * len(case.steps) and not _MARKUP.search(response)
    style = "terse" if terse else "set out"
    # An opening step that matches no right one is often only the start of another route.
    if step and chance >= _CLEAR[style]:
        strength = "clear"
    solution = "the reference" if guide == "reference" else "a right sample"
    return f"{strength} departure from {solution}, {style}"


def _works_out_the_gold(route: Ways) -> bool:
    """A solution by algebra or argument shows only some of the quantities on its way."""
    results = {right.result for right in route.calculations}
    known = quantities(route.question) | common_knowledge(route.question) | results
    operands = {operand for right in route.calculations for operand in right.operands}
    founded = all(operand <= 10 for operand in operands - known)
    return founded and any(right.gives(route.gold) for right in route.calculations)


def examine(case: WrongAttempt) -> tuple[str, Ways, list[Clues]]:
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
    route = read_ways(case.question, case.gold, solutions)
    clues, answer = [Clues() for _ in case.steps], value_of(case.attempt.answer)
    add_calculation_clues(clues, working_of(case), route, answer)
    add_prose_clues(clues, working_of(case), route, case.question, answer)
    if slip := working_of(case).slip:
        clues[slip[0]].signs = {"false_equation"} | (clues[slip[0]].signs & {"astray"})
    add_context(clues)
    return guide, route, clues


LOCATOR = Locator(
    "reference",
    locate,
    cost=0,
    fits=lambda p: is_word_problem(p.question, p.answer),
    uses_gold=True,
)
