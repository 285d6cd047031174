"""Say what is wrong with a calculation that is true, but not the one that was needed."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import replace

from corrigo.synth.diagnosis.error_types import ErrorType
from corrigo.synth.diagnosis.locator import Finding, WrongAttempt
from corrigo.synth.tasks.maths.locate.clues import Departure, Difference, operators, unshared
from corrigo.synth.tasks.maths.routes import Ways, overlap, topic
from corrigo.synth.tasks.maths.working import Calculation, value_of, working_of

_VERBS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide"}
_DOES = {"+": "adds", "-": "subtracts", "*": "multiplies", "/": "divides"}
_NOUNS = {"+": "a sum", "-": "a difference", "*": "a product", "/": "a division"}
_UNIT_FACTORS = frozenset((7, 12, 16, 24, 52, 60, 365, 1000, 3600))


def mistake(
    explanation: str,
    description: str,
    error_type: ErrorType = ErrorType.UNKNOWN,
    *,
    expression: str | None = None,
    stated: str | None = None,
    expected: str | None = None,
    evidence: Mapping[str, object] | None = None,
) -> Finding:
    """A finding that has yet to be given its step and confidence."""
    return Finding(
        step=0,
        confidence=0,
        explanation=explanation,
        description=description,
        error_type=error_type,
        expression=expression,
        stated=stated,
        expected=expected,
        evidence=evidence or {},
    )


def figure(number: float) -> str:
    return str(int(number)) if number == int(number) else f"{number:f}".rstrip("0")


def explain_departure(
    case: WrongAttempt, route: Ways, departure: Departure, signs: Set[str]
) -> Finding:
    made, right = departure.calculation, departure.counterpart
    if right and _is_counterpart(case, route, departure, right):
        finding = _against(case, departure, right)
        finding = replace(finding, evidence={"right_step": route.lines[right].strip()})
    else:
        finding = next(_alone(case, route, made, signs))
    return replace(finding, expression=made.equation.expression, stated=made.equation.stated)


def _is_counterpart(
    case: WrongAttempt, route: Ways, departure: Departure, right: Calculation
) -> bool:
    """Whether more than one shared number says that the two seek the same quantity."""
    made = departure.calculation
    if len(made.operands) - len(unshared(made, right)[0]) > 1 or departure.repair == right.result:
        return True
    if right.result == route.gold and made.gives(value_of(case.attempt.answer)):
        return True
    return overlap(topic(case.steps[made.step]), topic(route.lines[right])) >= 0.3


def _against(case: WrongAttempt, departure: Departure, right: Calculation) -> Finding:
    made, working = departure.calculation, working_of(case)
    plain, extra, lacking = made.equation.plain, *unshared(made, right)
    expected = right.equation.expected
    mend = f"it should be {right.equation.plain}, which is {expected}."
    did, due = operators(made)[-1], operators(right)[-1]
    within = _NOUNS.get(due, "a calculation")
    if departure.difference is Difference.OPERATOR:
        simple = len(made.operands) == 2 and did != due and {did, due} <= _VERBS.keys()
        how = f"{_DOES[did]} where it should {_VERBS[due]}" if simple else "in a longer expression"
        text, description = f"{plain} uses the wrong operation", f"Wrong operation: {how}"
        kind = ErrorType.WRONG_OPERATOR
    elif departure.difference is Difference.ORDER:
        text, kind = f"{plain} takes its numbers in the wrong order", ErrorType.WRONG_OPERATOR
        description = f"Wrong operation: reverses the order of {within}"
    elif departure.difference is Difference.LEFT_OUT:
        text = f"{plain} leaves out {' and '.join(map(figure, lacking))}"
        description, kind = (
            f"Omission: forgets one of the terms of {within}",
            ErrorType.MISSING_STEP,
        )
    elif departure.difference is Difference.EXTRA:
        text, kind = f"{plain} takes in more than it should", ErrorType.UNKNOWN
        description = f"Extra term: includes a quantity that does not belong in {within}"
        if set(extra) <= set(right.operands):
            description, kind = "Extra term: includes the same quantity twice", ErrorType.COUNTING
    elif (skipped := departure.skipped) and lacking[0] == skipped.result:
        others = set(skipped.operands) - set(extra)
        unused = others and others.isdisjoint(working.operands)
        kind = ErrorType.MISSING_STEP if unused else ErrorType.UNKNOWN
        description = f"Skips a step: uses a quantity before it has been {_done(skipped)}"
        if unused and others <= _UNIT_FACTORS - working.givens:
            description, kind = "Units: does not convert between them", ErrorType.UNIT_CONVERSION
        return mistake(
            f"{plain} uses {figure(extra[0])} where {skipped.equation.plain}, which is "
            f"{skipped.equation.expected}, is needed.",
            description,
            kind,
            expected=expected,
        )
    else:
        used, needed = extra[0], lacking[0]
        text, kind = (
            f"{plain} uses {figure(used)} where {figure(needed)} is needed",
            ErrorType.UNKNOWN,
        )
        description = f"Mixes up quantities: picks the wrong number for {within}"
        if {used, needed} <= _UNIT_FACTORS | {30, 100} and needed not in working.givens:
            description, kind = "Units: converts by the wrong factor", ErrorType.UNIT_CONVERSION
    return mistake(f"{text}: {mend}", description, kind, expected=expected)


def _alone(
    case: WrongAttempt, route: Ways, made: Calculation, signs: Set[str]
) -> Iterator[Finding]:
    plain, working = made.equation.plain, working_of(case)
    if "goes_past_gold" in signs and route.gold in made.sources:
        yield mistake(
            f"{made.sources[route.gold].equation.stated} already answers the question, so "
            f"{plain} is a step too many.",
            "Answers another question: calculates on after reaching the answer",
            ErrorType.QUESTION_MISINTERPRETATION,
        )
    if made.equation.value < 0 and not route.has_negatives:
        yield mistake(
            f"{plain} is negative, and this quantity cannot be.",
            "Impossible result: a negative amount",
        )
    start = f"{plain} is not what the question calls for"
    needed = [operand for right in route.calculations for operand in right.operands]
    unused = [n for n in needed if n > 2 and n in working.givens and n not in working.operands]
    if unused:
        yield mistake(
            f"{start}, and the {figure(unused[0])} in the question is never used.",
            "Omission: forgets to use a number that the problem gives",
        )
    verb = _DOES.get(operators(made)[-1], "combines")
    yield mistake(f"{start}.", f"Irrelevant calculation: {verb} things that are unrelated")


def _done(calculation: Calculation) -> str:
    done = {"+": "added to", "-": "reduced", "*": "multiplied", "/": "divided"}
    return done.get(operators(calculation)[-1], "worked on")
