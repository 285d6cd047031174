"""What each step of an attempt shows when it is held against the right routes."""

import re
from dataclasses import dataclass, field
from enum import Enum

from corrigo.synth.diagnosis.expansion import Sum, expand
from corrigo.synth.diagnosis.routes import Route, topic
from corrigo.synth.diagnosis.working import (
    Calculation,
    Working,
    common_knowledge,
    partial_results,
)

_ALGEBRA = re.compile(r"\d[a-z]\b|\b[a-wyzA-Z] ?[-+*/=^] ?[\d(a-z]|\bx ?[-+*/=^]|[-+*/=] ?x\b")
_OPERATION = re.compile(r"\b(?:add|subtract|multipl|divid|sum\b|differ|formula)", re.IGNORECASE)
_INFERS = re.compile(r"\b(?:so|therefore|thus|means|since|hence|must|because)\b", re.IGNORECASE)
_MAX_REPAIRS = 3


class Standing(Enum):
    ON_ROUTE = "its result is one that a right solution has"
    OTHER_ROUTE = "it is a part of a right solution's calculation, taken in another order"
    ASTRAY = "neither"


@dataclass(slots=True)
class Clues:
    """`signs` are the names that the hazard model weighs. The rest is for the explanation."""

    signs: set[str] = field(default_factory=set)
    astray: list[Calculation] = field(default_factory=list)
    unfounded: list[float] = field(default_factory=list)
    """Numbers that are not given, not worked out and not on a right route."""
    repair: float | None = None
    """A result for the first of `astray` with which the rest of the attempt reaches the gold."""


def gather(working: Working, route: Route, question: str, answer: float | None) -> list[Clues]:
    clues = [Clues() for _ in working.steps]
    standings = _standings(working, route)
    last = working.concluding(answer)
    feeding = working.feeding(last) if last else set()
    vindicated = _vindicated(working, route, standings)
    repairs = 0
    for calculation, standing in standings.items():
        step = clues[calculation.step]
        if standing is Standing.ON_ROUTE:
            step.signs.add("on_route" if _is_same_work(calculation, route) else "known_result")
        elif calculation in vindicated:
            step.signs.add("vindicated")
        elif standing is Standing.OTHER_ROUTE:
            step.signs.add("other_route")
        else:
            step.astray.append(calculation)
            step.signs.update(_how_astray(calculation, working, route, feeding))
            if last and calculation in feeding - {last} and repairs < _MAX_REPAIRS:
                repairs += 1
                if (repair := _repair(calculation, working, route, last)) is not None:
                    step.signs.add("repairable")
                    step.repair = repair if len(step.astray) == 1 else step.repair
        if calculation is last and calculation.result == answer:
            step.signs.add("gives_answer")
        if len(calculation.operands) > 2:
            step.signs.add("long_calculation")
    for index, equation in working.equations:
        if not equation.holds:
            clues[index].signs.add("false_equation")
    _read_words(clues, working, route, question, answer)
    return clues


def _standings(working: Working, route: Route) -> dict[Calculation, Standing]:
    standings = {}
    known: dict[float, Sum] = dict(route.expansions)
    for given in working.givens:
        known.pop(given, None)
    for calculation in working.calculations:
        result = calculation.result
        forms = (result, round(result * 100, 6)) if result < 1 else (result,)
        # A result that merely equals a given number is more likely chance than progress.
        given = result in working.givens and result not in route.expansions
        if not given and any(form in route.quantities for form in forms):
            standings[calculation] = Standing.ON_ROUTE
            known[result] = route.expansions.get(result) or expand(calculation.equation.tree, known)
            continue
        expansion = known[result] = expand(calculation.equation.tree, known)
        fits = calculation.equation.holds and (
            route.has_part(expansion) or _is_conversion(calculation, route, working)
        )
        standings[calculation] = Standing.OTHER_ROUTE if fits else Standing.ASTRAY
    return standings


def _is_conversion(calculation: Calculation, route: Route, working: Working) -> bool:
    """Whether it only puts a right quantity in another form: 90 / 60 hours, 1 - 0.25, 20 / 100."""
    operands = calculation.operands
    if len(operands) != 2:
        return False
    if calculation.result in operands:
        return True
    operator = getattr(calculation.equation.tree, "operator", "")
    if operator in ("+", "-"):
        return (operands[0] == 1 and operands[1] < 1) or calculation.equation.stated.endswith("%")
    sound = operands[0] in working.givens or operands[0] in route.quantities
    return sound and operands[1] in (60, 100, 1000) and operands[1] not in working.givens


def _vindicated(
    working: Working, route: Route, standings: dict[Calculation, Standing]
) -> set[Calculation]:
    """Those on which a later right result rests."""
    found: set[Calculation] = set()
    for calculation in reversed(working.calculations):
        right = standings[calculation] is Standing.ON_ROUTE and calculation.result > 10
        if calculation in found or (right and calculation.result in route.expansions):
            found.update(calculation.sources.values())
    return found


def _is_same_work(calculation: Calculation, route: Route) -> bool:
    return any(
        right.result == calculation.result
        and not set(right.operands).isdisjoint(calculation.operands)
        for right in route.calculations
    )


def _how_astray(
    calculation: Calculation, working: Working, route: Route, feeding: set[Calculation]
) -> set[str]:
    signs = {"astray" if calculation in feeding else "dead_end"}
    equation = calculation.equation
    whole_route = all(result == int(result) for result in route.expansions)
    if equation.stated_value < 0 or (whole_route and equation.stated_value.denominator > 1):
        signs.add("odd_result")
    about = topic(working.steps[calculation.step])
    reached = {earlier.result for earlier in working.calculations}
    for right, line in route.lines.items():
        if right.result in reached:
            continue
        if sorted(right.operands) == sorted(calculation.operands):
            signs.add("same_operands")
        if _overlap(about, topic(line)) >= 0.4:
            signs.add("same_topic")
    return signs


def _repair(
    calculation: Calculation, working: Working, route: Route, last: Calculation
) -> float | None:
    for result in list(route.expansions)[:12]:
        if result != route.gold and working.replay(calculation, result, last) == route.gold:
            return result
    return None


def _read_words(
    clues: list[Clues], working: Working, route: Route, question: str, answer: float | None
) -> None:
    """Add the signs that lie outside equations."""
    seen = set(working.givens)
    allowed = route.quantities | common_knowledge(question + " ".join(working.steps))
    worked: list[set[float]] = [set() for _ in clues]
    for index, equation in working.equations:
        worked[index].update(partial_results(equation.tree))
    for calculation in working.calculations:
        result = calculation.result
        worked[calculation.step].update((result, round(result * 100, 6), round(result, 2)))
    calculating = {calculation.step for calculation in working.calculations}
    asked = topic(question)
    answered = any(calculation.result == answer for calculation in working.calculations)
    for index, (step, text) in enumerate(zip(clues, working.steps, strict=True)):
        mentions, signs = working.mentions[index], step.signs
        seen |= worked[index]
        fresh = [number for number in dict.fromkeys(mentions) if number not in seen]
        step.unfounded = [number for number in fresh if number not in allowed]
        seen.update(fresh)
        algebra = _ALGEBRA.search(text) is not None
        if step.unfounded:
            signs.add("unfounded_in_algebra" if algebra else "unfounded")
        elif index not in calculating:
            if algebra:
                signs.add("algebra")
            elif fresh and all(number in route.quantities for number in fresh):
                signs.add("right_number")
            elif not mentions:
                signs.add("no_numbers")
            else:
                signs.add(
                    "restates_given" if working.givens >= set(mentions) else "restates_result"
                )
        if index not in calculating:
            about = topic(text)
            if len(about - asked) > 1 and _INFERS.search(text):
                signs.add("infers")
            if not answered and answer in mentions and index >= len(clues) - 3:
                answered = True
                signs.add("bare_answer")
            elif len(about) < 2 and "=" not in text:
                signs.add("says_nothing")
            following = clues[index + 1].signs if index + 1 < len(clues) else ()
            if "astray" in following:
                signs.add("plans_astray" if _OPERATION.search(text) else "before_astray")


def _overlap(a: frozenset[str], b: frozenset[str]) -> float:
    return len(a & b) / (len(a | b) or 1)
