"""Make an exact mistake by rule: one slip in a right solution, carried through its later steps."""

import random
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

from corrigo.synth.tasks.maths.equations import Equation, numbers, show
from corrigo.synth.tasks.maths.equations.trees import Incalculable, evaluate
from corrigo.synth.tasks.maths.working import Calculation, Working, read_working

_NOTE = re.compile(r"<<[^<>\n]*>>")


def slipped(
    question: str, steps: Sequence[str], rng: random.Random
) -> Iterator[tuple[tuple[str, ...], int, Equation]]:
    """Versions of the steps with one false equation, each with that equation and its step."""
    steps = [_NOTE.sub("", step) for step in steps]
    working = read_working(question, steps)
    if not working.calculations or not all(e.holds for _, e in working.equations):
        return
    feeding = working.feeding(working.calculations[-1])
    choices = [
        (calculation, wrong)
        for calculation in working.calculations
        if calculation in feeding
        for wrong in _near_misses(calculation.equation.value)
    ]
    rng.shuffle(choices)
    for calculation, wrong in choices:
        if not (changes := _carry(working, calculation, wrong)):
            continue
        first = calculation.step
        changed = (
            *steps[:first],
            *(
                _rewrite(*pair, changes)
                for pair in zip(steps[first:], working.steps[first:], strict=True)
            ),
        )
        false = [(s, e) for s, e in read_working(question, changed).equations if not e.holds]
        if len(false) == 1 and false[0][0] == first:
            yield changed, *false[0]


def _near_misses(value: Fraction) -> list[Fraction]:
    """Results that a slip gives: a last digit a little off, a lost carry, two digits swapped."""
    text = show(value)
    if "/" in text or value <= 0:
        return []
    unit = Fraction(1, 10 ** len(text.partition(".")[2]))
    digits = str(value / unit)
    while digits.endswith("00"):
        digits, unit = digits[:-1], unit * 10
    number = int(digits)
    wrong = {number + change * 10**place for place in range(len(digits)) for change in (1, -1)}
    if digits.endswith("0"):
        wrong -= {number + 1, number - 1}
    else:
        wrong |= {number + 2, number - 2, int(digits[:-2] + digits[:-3:-1])}
    return [n * unit for n in sorted(wrong) if n != number and number < 2 * n <= 4 * number]


def _carry(working: Working, slip: Calculation, wrong: Fraction) -> dict[Fraction, Fraction] | None:
    """What each result becomes. None if that is unsightly, or a number has two meanings."""
    changes = {slip.equation.value: wrong}
    for calculation in working.calculations[working.calculations.index(slip) :]:
        tree = calculation.equation.tree
        try:
            value = evaluate(tree, lambda leaf: changes.get(leaf.value, leaf.value))
        except Incalculable:
            return None
        if calculation is not slip and value == tree.value:
            continue
        value = changes.setdefault(tree.value, value)
        result = calculation.result
        earlier = any(result in mentions for mentions in working.mentions[: calculation.step])
        twice = sum(other.result == result for other in working.calculations) > 1
        if earlier or twice or result in working.givens or result in calculation.operands:
            return None
        if value <= 0 or (1 if tree.value.denominator == 1 else 100) % value.denominator:
            return None
    return changes


def _rewrite(step: str, unlabelled: str, changes: dict[Fraction, Fraction]) -> str:
    for number in reversed(numbers(unlabelled)):
        if number.value in changes:
            old, value = step[number.start : number.end], changes[number.value]
            places = max(len(text.partition(".")[2]) for text in (old, show(value)))
            new = f"{float(value):{',' if ',' in old else ''}.{places}f}"
            step = step[: number.start] + new + step[number.end :]
    return step
