"""The `arithmetic` locator: the first false equation that is never taken back."""

from dataclasses import replace
from fractions import Fraction

from corrigo.synth.diagnosis.calibration import confidence_of
from corrigo.synth.diagnosis.error_types import ErrorType
from corrigo.synth.diagnosis.locator import Finding, Locator, WrongAttempt
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.maths.equations import Equation
from corrigo.synth.tasks.maths.equations.trees import Node, leaves, nodes
from corrigo.synth.tasks.maths.locate.problem_types import is_calculation, is_word_problem
from corrigo.synth.tasks.maths.working import value_of, working_of

_OPERATIONS = {"+": "addition", "-": "subtraction", "*": "multiplication", "/": "division"}


async def locate(kit: Kit, case: WrongAttempt) -> Finding | None:
    if not (slip := working_of(case).slip):
        return None
    kind = _kind(case, *slip)
    return replace(slip_finding(*slip, confidence_of(kind)), evidence={"kind": kind})


def _kind(case: WrongAttempt, step: int, equation: Equation) -> str:
    """A false equation is surely an error. What is in doubt is whether it is the first."""
    if is_calculation(case.question):
        return "slip in a bare calculation"
    if not is_word_problem(case.question, case.gold):
        return "slip in other mathematics"
    if _mending_reaches_gold(case, step, equation):
        return "slip whose mending gives the gold"
    working = working_of(case)
    before = zip(working.steps[:step], working.mentions, strict=False)
    # Steps that bring in no number and set up no equation have little room to be wrong.
    if all(working.givens.issuperset(used) and not (used and "=" in text) for text, used in before):
        return "slip in a word problem's first calculation"
    return "later slip in a word problem"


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


def _mending_reaches_gold(case: WrongAttempt, step: int, equation: Equation) -> bool:
    working, gold = working_of(case), value_of(case.gold)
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


LOCATOR = Locator(
    "arithmetic",
    locate,
    cost=0,
    fits=lambda p: is_word_problem(p.question, p.answer) or is_calculation(p.question),
)
