"""A solution's working: which quantities each step brings in, and what it makes them from."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate

from corrigo.synth.diagnosis.locator import WrongAttempt
from corrigo.synth.tasks.maths.equations import Equation, equations, numbers, standing_slips
from corrigo.synth.tasks.maths.equations.trees import Leaf, Tree, leaves, nodes

# What numbers a step or an item, and so is no quantity.
_LABELS = (
    re.compile(r"[Ss_](?:teps? ?\d+|(?<=_)\{?\d\}?)"),
    re.compile(r"\d(?<![/\d-].)\d*(?:st|nd|rd|th)\b"),
    re.compile(r"\n[ \t#*]*\d{1,2}[.)](?=[\s*])"),
)
_RATIO = re.compile(r"(\d(?<![\d.].)\d{0,8})(?:/|\}\{)([1-9]\d{0,8})(?!\d|\.\d)")
_PERCENT = re.compile(r" ?(?:\\?%|per ?cent)")
# Numbers that a solver may bring along, given a word that calls for them.
_COMMON_KNOWLEDGE = {
    "week": (7, 5, 52, 4),
    "year": (12, 52, 365),
    "annual": (12,),
    "month": (12, 30, 4),
    "day": (24, 7),
    "daily": (24, 7),
    "hour": (60, 24, 3600),
    "minute": (60,),
    "dozen": (12,),
    "feet": (12, 3, 5280),
    "foot": (12, 3),
    "inch": (12,),
    "pound": (16, 2000),
    "ounce": (16, 8),
    "quarter": (25, 0.25, 4),
    "dime": (10, 0.1),
    "nickel": (5, 0.05),
    "penn": (0.01,),
    "leg": (4,),
    "kilo": (1000,),
    "liter": (1000,),
    "gram": (1000,),
    "angle": (90, 180, 360),
}


def key(value: Fraction) -> float:
    """Quantities are compared as rounded floats, which hash far faster than fractions."""
    above, below = value.as_integer_ratio()
    return above if below == 1 else round(above / below, 6)


@dataclass(eq=False, slots=True)
class Calculation:
    """An equation, or a chain of them that all have one value."""

    step: int
    equation: Equation
    result: float
    """The size of what the solution takes it to give."""
    true_result: float
    operands: tuple[float, ...]
    sources: dict[float, "Calculation"]
    """For each operand that is an earlier result, the calculation that gave it."""

    def gives(self, answer: float | None) -> bool:
        percent = self.equation.stated.endswith("%")
        return answer == self.result or (percent and answer == round(self.result * 100, 6))


@dataclass(frozen=True)
class Working:
    steps: tuple[str, ...]
    """With their labels blanked."""
    givens: frozenset[float]
    equations: list[tuple[int, Equation]]
    """Each with the step in which its result is stated."""
    calculations: list[Calculation]
    mentions: list[list[float]]
    """Every number in each step."""
    slip: tuple[int, Equation] | None
    """The first false equation that the solution does not take back, with its step."""

    @property
    def operands(self) -> set[float]:
        return {operand for made in self.calculations for operand in made.operands}

    def feeding(self, last: Calculation) -> set[Calculation]:
        """A calculation and all those that it rests on."""
        found = {last}
        for calculation in reversed(self.calculations):
            if calculation in found:
                found.update(calculation.sources.values())
        return found

    def reaches(
        self, gold: float | None, changed: Calculation, result: float, last: Calculation
    ) -> bool:
        """Whether `last` would give the gold if `changed` had given another result."""
        results = {changed: result}
        for later in self.calculations[self.calculations.index(changed) + 1 :]:
            swaps = {old: results[s] for old, s in later.sources.items() if s in results}
            if swaps:
                try:
                    results[later] = _estimate(later.equation.tree, swaps)
                except (ArithmeticError, KeyError):
                    return False
        return last in results and round(results[last], 6) == gold

    def concluding(self, answer: float | None) -> Calculation | None:
        """The calculation that gives the answer, or else the last one."""
        matching = [c for c in self.calculations if c.gives(answer)]
        return (matching or self.calculations)[-1] if self.calculations else None


def working_of(case: WrongAttempt) -> Working:
    return _read_working(case.question, case.steps)


def read_working(question: str, steps: Sequence[str]) -> Working:
    return _read_working(question, tuple(steps))


# Each locator reads the same attempt.
@lru_cache(maxsize=8)
def _read_working(question: str, steps: tuple[str, ...]) -> Working:
    text = _without_labels("\n".join(steps))
    ends = list(accumulate(len(step) + 1 for step in steps))
    blanked = tuple(
        text[end - 1 - len(step) : end - 1] for step, end in zip(steps, ends, strict=True)
    )
    found = [(bisect_right(ends, e.stated_span[0]), e) for e in equations(text)]
    mentions: list[list[float]] = [[] for _ in steps]
    for number in numbers(text):
        mentions[bisect_right(ends, number.start)].append(key(number.value))
    calculating = {step for step, _ in found}
    for ratio in _RATIO.finditer(text):
        step, above, below = bisect_right(ends, ratio.start()), int(ratio[1]), int(ratio[2])
        if above < below and step not in calculating:
            mentions[step].append(round(above / below, 6))
    slip = next(((bisect_right(ends, e.stated_span[0]), e) for e in standing_slips(text)), None)
    return Working(blanked, quantities(question), found, _link(found), mentions, slip)


@lru_cache(maxsize=1024)
def quantities(text: str) -> frozenset[float]:
    """The numbers of a text, each in the forms that it may take: 25% is 25 and 0.25."""
    found: set[float] = set()
    for number in numbers(text):
        value = key(number.value)
        found.add(value)
        if _PERCENT.match(text, number.end):
            found.add(round(value / 100, 6))
        elif 0 < value < 1 and not text[number.start].isdigit():
            found.update(number.value.as_integer_ratio())
    found.update(round(int(above) / int(below), 6) for above, below in _RATIO.findall(text))
    return frozenset(found)


def common_knowledge(text: str) -> set[float]:
    text = text.lower()
    called_for = (known for word, known in _COMMON_KNOWLEDGE.items() if word in text)
    return {0, 1, 2, 100}.union(*called_for)


@lru_cache(maxsize=1024)
def value_of(answer: str | None) -> float | None:
    """An answer's size, if it is one number or a fraction."""
    found = numbers(answer or "")
    if answer and len(found) == 2 and found[1].value and ("/" in answer or "frac" in answer):
        return key(found[0].value / found[1].value)
    return key(found[0].value) if len(found) == 1 else None


def _blank(label: re.Match[str]) -> str:
    return ("\n" if label[0][0] == "\n" else "").ljust(len(label[0]))


def _without_labels(text: str) -> str:
    text = f"\n{text}"
    for pattern in _LABELS:
        text = pattern.sub(_blank, text)
    return text[1:]


def _link(found: list[tuple[int, Equation]]) -> list[Calculation]:
    calculations: list[Calculation] = []
    latest: dict[float, Calculation] = {}
    for step, equation in found:
        result, value = abs(key(equation.stated_value)), abs(key(equation.value))
        last = calculations[-1] if calculations else None
        if (
            last
            and last.step == step
            and (
                last.result == value
                or (last.result == result and equation.start < last.equation.end)
            )
        ):
            # A further link of a chain, or the calculator's note on it.
            last.result = result
            latest[result] = last
            continue
        operands = tuple(key(leaf.number) for leaf in leaves(equation.tree))
        sources = {operand: latest[operand] for operand in operands if operand in latest}
        calculation = Calculation(step, equation, result, value, operands, sources)
        calculations.append(calculation)
        latest[result] = calculation
        if equation.stated.endswith("%"):
            latest[round(result * 100, 6)] = calculation
    return calculations


def partial_results(tree: Tree) -> list[float]:
    return [abs(key(node.value)) for node in nodes(tree)]


def _estimate(tree: Tree, swaps: Mapping[float, float]) -> float:
    if isinstance(tree, Leaf):
        number = key(tree.number)
        return swaps.get(number, number) / (100 if tree.percent else 1)
    a, b = (_estimate(operand, swaps) for operand in (tree.operands[0], tree.operands[-1]))
    if tree.operator == "/":
        return a / b
    return {"+": a + b, "-": a - b, "*": a * b, "neg": -a}[tree.operator]
