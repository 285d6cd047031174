"""Follow the numbers of an arithmetic solution, to tell a derived answer from a lucky one."""

import re
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from itertools import combinations

from corrigo.storage import spans
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.synth.corrections.case import Case, Flaw
from corrigo.synth.corrections.style import MARKER
from corrigo.synth.tasks.maths.equations import Equation, equations, numbers
from corrigo.synth.tasks.maths.equations.retractions import retracts
from corrigo.synth.tasks.maths.equations.trees import nodes
from corrigo.synth.tasks.maths.locate.problem_types import ALGEBRA
from corrigo.synth.tasks.maths.repair.operations import circular
from corrigo.synth.tasks.maths.routes import WorkedRoute, worked_routes

# Counts that a text can use unannounced, and the factors between everyday units.
_COMMON = frozenset(map(Fraction, (*range(11), 12, 24, 30, 52, 60, 100, 365, 1000, 3600)))
# What is worked out in the head comes from the givens and so many of the latest values.
_AT_HAND = 40


class NumberedCase(Case):
    """A case with the numbers that its working must start from and lead to."""

    @cached_property
    def routes(self) -> tuple[WorkedRoute, ...]:
        return worked_routes(self.problem.reference, self.siblings, self.gold)

    @cached_property
    def gold(self) -> Fraction | None:
        """The gold answer, if it is one plain number."""
        gold = self.problem.answer.strip(" $\\%")
        found = numbers(gold)
        if len(found) != 1:
            return None
        before, after = gold[: found[0].start], gold[found[0].end :]
        # Any other sign may change the value, as in `√2`, `±5` and `5!`.
        if before.strip("-−–+ ($€£¥₹") or after.strip(" ).%°$€£¢"):
            return None
        return -found[0].value if re.search("[-−–]", before) else found[0].value

    @cached_property
    def given(self) -> frozenset[Fraction]:
        """The numbers in the question."""
        return frozenset(number.value for number in numbers(self.problem.question))

    @cached_property
    def is_checkable(self) -> bool:
        """Whether plain calculations lead from the question's numbers to the gold."""
        if self.gold is None or not self.given or ALGEBRA.search(self.problem.question):
            return False
        if self.routes:
            return self.gold in self.routes[0].results
        # With no solution to go by, the attempt shows what kind of problem it is.
        results = {equation.stated_value for equation in equations(self.attempt.response)}
        answers = {number.value for number in numbers(self.attempt.answer or "")}
        return len(self.attempt.steps) < 2 or bool(results & answers)


def operands(equation: Equation) -> list[Fraction]:
    """Its numbers, and the fractions that they make."""
    inner = (node for node in nodes(equation.tree) if node is not equation.tree)
    fractions = [node.value for node in inner if node.operator == "/"]
    return [*(number.value for number in numbers(equation.expression)), *fractions]


def flaws(case: NumberedCase, text: str, *, finished: bool) -> Iterator[Flaw]:
    """Numbers from nowhere, calculations that lead nowhere, and an answer never worked out."""
    gold = case.gold
    if gold is None or not case.is_checkable:
        return
    text = MARKER.sub(lambda marker: " " * len(marker[0]), text)
    found = equations(text)
    on_route = {value for route in case.routes[:1] for value in route.values}
    # Thinking may try things and drop them.
    thought = next((tag.start() for tag in spans.closings(text)), -1)
    if thought < 0 and case.in_thought and not finished:
        return
    yield from _unsourced(case, text, found, on_route - {gold}, thought)
    last_use = {value: index for index, e in enumerate(found) for value in operands(e)}
    needed = {gold, *on_route, *case.given}
    for index, equation in enumerate(found):
        used = last_use.get(abs(equation.value), 0) > index or equation.value in needed
        # A false one is a slip or was taken back, and either way is no detour.
        if not used and equation.holds and equation.start > thought and (finished or on_route):
            yield Flaw(equation.start, f"{equation.plain} leads nowhere", is_idle=True)
    circle = circular(found, gold)
    if circle and not any(circular(route.equations, gold) for route in case.routes):
        yield Flaw(circle.start, f"{circle.plain} only undoes a step that assumed the answer")
    solved_for = re.search(rf"\b[A-Za-z]\s*=\s*\$?{re.escape(str(gold))}\b", text)
    # One that met the answer's value by chance, on the way to something else, does not count.
    firsts = {e.value: index for index, e in reversed(list(enumerate(found)))}
    last = max((index for value, index in firsts.items() if value not in case.given), default=0)
    if finished and not solved_for and not any(_gives(e, gold) for e in found[last:]):
        yield Flaw(len(text), "the working does not end in the answer")


def sign_of_luck(problem: Problem, attempt: Attempt) -> str | None:
    """What shows that a right answer to a word problem does not come from its working.

    It takes a reference to tell a detour from another route. A solution that thinks, calls tools
    or corrects itself may drop what it likes.
    """
    text = attempt.response
    if not problem.reference or attempt.turns or spans.thinks(text) or retracts(text):
        return None
    found = flaws(NumberedCase(problem=problem, attempt=attempt), text, finished=True)
    return next((f.reason for f in found if not f.number), None) if equations(text) else None


def _gives(equation: Equation, value: Fraction) -> bool:
    return equation.holds and value in {equation.value, equation.stated_value}


def _unsourced(
    case: NumberedCase, text: str, found: list[Equation], on_route: set[Fraction], thought: int
) -> Iterator[Flaw]:
    """What the thought, which ends at `thought`, has worked out is known after it."""
    known, recent = set(case.given), deque[Fraction](maxlen=_AT_HAND)
    results = {value for e in found if e.holds for value in (e.value, e.stated_value)}
    stating = {at: e for e in found for at in range(*e.stated_span)}
    inside = {at for e in found for at in range(e.start, e.end)}
    for number in numbers(text):
        if equation := stating.get(number.start):
            known |= {number.value, abs(equation.value)}
            recent += (number.value, abs(equation.value))
        value = abs(number.value)
        # A value may be named just before the calculation that gives it.
        in_prose = number.start not in inside
        announced = in_prose and number.value in results
        if number.start < thought or announced:
            continue
        if value in known or value in on_route or value in _COMMON:
            continue
        at_hand = {*case.given, *recent}
        if value in _rescaled(at_hand) or (not on_route and value in _one_step_from(at_hand)):
            known.add(value)
            recent.append(value)
        elif not in_prose or value != abs(case.gold or 0):
            written = text[number.start : number.end]
            yield Flaw(number.start, f"{written} is neither given nor worked out", written)


def _rescaled(values: set[Fraction]) -> set[Fraction]:
    """The other ways to write percentages and cents, and the round part of a whole number."""
    shares = {share for value in values for share in (value / 100, value) if share < 1}
    scaled = {form for value in values for form in (abs(value), value * 100, value / 100)}
    scaled |= {value - value % place for value in values for place in (10, 100)}
    scaled |= {value % 100 for value in values}
    return scaled | {form for share in shares for form in (1 - share, 1 + share)}


def _one_step_from(values: set[Fraction]) -> set[Fraction]:
    pairs = combinations(sorted(value for value in values if value > 0), 2)
    return {result for a, b in pairs for result in (a + b, b - a, a * b, b / a)}
