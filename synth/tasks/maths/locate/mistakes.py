"""Say what is wrong with a step that has left the right routes.

Each explanation claims only what the clues show, and none mentions the reference, so that a
reflection can repeat it. A type is given only where the clues settle it.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from corrigo.synth.diagnosis.error_types import ErrorType
from corrigo.synth.diagnosis.locator import Finding, WrongAttempt
from corrigo.synth.tasks.maths.equations import show
from corrigo.synth.tasks.maths.equations.algebra import Linear
from corrigo.synth.tasks.maths.locate.clues import Clues
from corrigo.synth.tasks.maths.locate.wrong_calculations import explain_departure, figure, mistake
from corrigo.synth.tasks.maths.routes import Ways
from corrigo.synth.tasks.maths.working import value_of, working_of

_REPEATS = 4


def name_mistake(
    case: WrongAttempt, route: Ways, clues: Clues, step: int, confidence: float
) -> Finding:
    return replace(next(_candidates(case, route, clues, step)), step=step, confidence=confidence)


def _candidates(case: WrongAttempt, route: Ways, clues: Clues, step: int) -> Iterator[Finding]:
    """The most specific account first. There is always one."""
    text = working_of(case).steps[step].strip()
    if len(text) > 20 and Counter(map(str.strip, working_of(case).steps))[text] >= _REPEATS:
        yield mistake(
            "The solution repeats this step again and again.",
            "Nonsense: repeats the same text in a loop",
            ErrorType.NONSENSICAL_OUTPUT,
        )
    if clues.algebra:
        yield _algebra(*clues.algebra)
    departure = min(clues.departures, key=lambda d: d.valid_part, default=None)
    operands = departure.calculation.operands if departure else ()
    for number in clues.unfounded:
        if not departure or number in operands:
            yield _unfounded(case, route, clues, step, number, used=number in operands)
    if departure:
        yield explain_departure(case, route, departure, clues.signs)
    answer = value_of(case.attempt.answer)
    if answer is not None and clues.signs & {"stops_short", "concludes_short", "bare_answer"}:
        yield from _wrong_answer(case, route, answer)
    if "plans_astray" in clues.signs:
        yield mistake(
            "The calculation planned here does not lead to what the question asks for.",
            "Faulty reasoning in words: plans the wrong calculation",
        )
    yield mistake(
        "From here the reasoning no longer leads to what the question asks for.",
        "Faulty reasoning in words: draws a conclusion that does not follow",
    )


def _algebra(before: Linear | None, linear: Linear) -> Finding:
    def gives(equation: Linear) -> str:
        if equation.root is None:
            return "has no solution"
        return f"gives {equation.unknown} = {show(equation.root)}"

    if before and not before.solved and before.root is not None:
        new = linear.text if linear.solved else f"{linear.text}, which {gives(linear)},"
        return mistake(
            f"{before.text} {gives(before)}, so {new} does not follow from it.",
            "Algebra: rearranges an equation so that its solution changes",
            ErrorType.CALCULATION if linear.solved else ErrorType.UNKNOWN,
            expression=linear.text,
        )
    solution = "" if linear.solved else f": it {gives(linear)}"
    return mistake(
        f"{linear.text} does not fit the question{solution}.",
        "Algebra: sets up an equation that does not fit the problem",
        expression=linear.text,
    )


def _unfounded(
    case: WrongAttempt, route: Ways, clues: Clues, step: int, number: float, *, used: bool
) -> Finding:
    working, stated = working_of(case), figure(number)
    results = {c.result for c in working.calculations if c.step < step}
    later = {operand for c in working.calculations if c.step >= step for operand in c.operands}
    needed = {operand for right in route.calculations for operand in right.operands}
    if "bare_answer" in clues.signs:
        needed = {route.gold} if route.gold else set()
    for source in sorted((results | working.givens) & needed - later - {*working.mentions[step]}):
        if _looks_like(stated, figure(source)):
            given = source not in results
            origin = "The question gives" if given else "The earlier result was"
            return mistake(
                f"{origin} {figure(source)}, not {stated}.",
                f"Miscopied number: {'one from the problem' if given else 'an earlier result'}",
                ErrorType.MISCOPIED_GIVEN if given else ErrorType.MISCOPIED_RESULT,
                stated=stated,
                expected=figure(source),
            )
    if not used and number == value_of(case.attempt.answer):
        return mistake(
            f"The answer {stated} is stated without a calculation that gives it.",
            "Number from nowhere: states an answer with no calculation behind it",
            stated=stated,
        )
    # A sum or product of known numbers was worked out in the head, not invented.
    known = results | working.givens
    implicit = any(number in (a + b, a - b, a * b, a / (b or 1)) for a in known for b in known)
    invented = number in later and not implicit
    return mistake(
        f"{stated} is not given in the question, and no earlier step works it out.",
        "Number from nowhere: "
        + ("invents a value" if invented else "states a value that it never worked out"),
        ErrorType.INVENTED_INFORMATION if invented else ErrorType.UNKNOWN,
        stated=stated,
    )


def _wrong_answer(case: WrongAttempt, route: Ways, answer: float) -> Iterator[Finding]:
    stated = figure(answer)
    if route.gold is not None and any(c.gives(route.gold) for c in working_of(case).calculations):
        yield mistake(
            f"The question asks for the {figure(route.gold)} already worked out, not {stated}.",
            "Answers another question: reports the wrong one of its results",
            ErrorType.QUESTION_MISINTERPRETATION,
            stated=stated,
            expected=figure(route.gold),
        )
    for right in route.calculations:
        if answer in right.sources:
            yield mistake(
                f"{stated} is not yet the answer: {right.equation.plain} is still to be done.",
                "Stops early: gives an intermediate result as the answer",
                ErrorType.MISSING_STEP,
                stated=stated,
                evidence={"right_step": route.lines[right].strip()},
            )
    yield mistake(
        f"{stated} is not the quantity that the question asks for.",
        "Answers another question: reports a quantity that was not asked for",
        stated=stated,
    )


def _looks_like(a: str, b: str) -> bool:
    """Whether one figure is the other with two digits swapped, or one changed, lost or added."""
    if max(len(a), len(b)) < 3:
        return len(a) == 2 and a == b[::-1]
    if len(a) == len(b):
        return sorted(a) == sorted(b) or sum(x != y for x, y in zip(a, b, strict=True)) == 1
    short, long = sorted((a, b), key=len)
    return any(long[:i] + long[i + 1 :] == short for i in range(len(long)))
