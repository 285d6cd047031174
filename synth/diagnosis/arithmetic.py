"""The `arithmetic` locator: the first equation that is false."""

from fractions import Fraction

from corrigo.synth.diagnosis.case import Case, Finding
from corrigo.synth.diagnosis.error_types import ErrorType
from corrigo.synth.diagnosis.working import Working, value_of
from corrigo.synth.equations import Equation
from corrigo.synth.equations.trees import Node, leaves, nodes
from corrigo.synth.kit import Kit

# How often the first false equation was the first error, on the tuning half of MR-GSM8K.
_IF_MENDING_IT_IS_ENOUGH = 0.95
_IF_NOTHING_CAME_BEFORE = 0.9
_OTHERWISE = 0.4

_OPERATIONS = {"+": "addition", "-": "subtraction", "*": "multiplication", "/": "division"}


async def locate(kit: Kit, case: Case) -> Finding | None:
    working = case.working
    if not (slip := first_slip(working)):
        return None
    step, equation = slip
    if _mending_reaches_gold(case, step, equation):
        confidence = _IF_MENDING_IT_IS_ENOUGH
    elif all(working.givens.issuperset(numbers) for numbers in working.mentions[:step]):
        confidence = _IF_NOTHING_CAME_BEFORE
    else:
        confidence = _OTHERWISE
    return slip_finding(step, equation, confidence)


def first_slip(working: Working) -> tuple[int, Equation] | None:
    """The first false equation that the solution does not itself put right later."""
    for index, (step, equation) in enumerate(working.equations):
        if not equation.holds and not any(
            later.holds and later_step > step and later.plain == equation.plain
            for later_step, later in working.equations[index + 1 :]
        ):
            return step, equation
    return None


def slip_finding(step: int, equation: Equation, confidence: float) -> Finding:
    return Finding(
        step=step,
        confidence=confidence,
        explanation=equation.correction,
        error_type=ErrorType.CALCULATION,
        description=_describe(equation),
        expression=equation.expression,
        stated=equation.stated,
        expected=equation.expected,
    )


def _mending_reaches_gold(case: Case, step: int, equation: Equation) -> bool:
    working, gold = case.working, value_of(case.gold)
    last = working.concluding(value_of(case.attempt.answer))
    slipped = [
        c for c in working.calculations if c.step == step and c.equation.start <= equation.start
    ]
    if gold is None or not last or not slipped:
        return False
    return working.reaches(gold, slipped[-1], abs(float(equation.value)), last)


def _describe(equation: Equation) -> str:
    operators = {node.operator for node in nodes(equation.tree)} - {"neg"}
    operands = leaves(equation.tree)
    if equation.value == -equation.stated_value:
        return "Arithmetic slip: gets the sign of a result wrong"
    if equation.value and abs(equation.stated_value / equation.value) ** 2 in _POWERS_OF_TEN:
        return "Arithmetic slip: misplaces the decimal point"
    if any(leaf.percent for leaf in operands):
        return "Arithmetic slip: in working out a percentage"
    if len(operators) > 1 or not isinstance(equation.tree, Node):
        return "Arithmetic slip: in an expression with several operations"
    operation = _OPERATIONS.get(equation.tree.operator, "power or root")
    if len(operands) > 2:
        return f"Arithmetic slip: in a long {operation}"
    return f"Arithmetic slip: in a single {operation}"


_POWERS_OF_TEN = {Fraction(100) ** power for power in (-3, -2, -1, 1, 2, 3)}
