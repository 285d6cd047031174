"""Say what a wrong step did wrong, from what can be checked in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction

from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.grounding import flaws, given, is_arithmetic
from corrigo.synth.corrections.operations import Operation, operation_of
from corrigo.synth.corrections.style import MARKER, without_annotations, without_thinking_tags
from corrigo.synth.equations import Equation, equations, numbers, show

# Below this the step is as likely as not to be sound, and calling it wrong could teach a lie.
_SURE_ENOUGH = 0.5
_LONGEST_QUOTE = 160


@dataclass(frozen=True)
class Mistake:
    kind: str
    facts: dict[str, object] = field(default_factory=dict)


def mistakes(case: Case) -> Iterator[Mistake]:
    """True descriptions of the wrong step, the most telling first."""
    assert case.diagnosis is not None
    step = without_thinking_tags(MARKER.sub("", without_annotations(case.wrong_step))).strip()
    found = equations(step)
    sure = case.diagnosis.confidence >= _SURE_ENOUGH
    astray = [e for e in found if not any(e.value in route.values for route in case.routes)]
    if case.routes and is_arithmetic(case):
        for equation in astray[:1]:
            yield from _against_the_route(case, equation)
    for equation in found:
        if not equation.holds:
            yield from slips(equation)
    if not sure:
        return
    if is_arithmetic(case):
        yield from _from_nowhere(case)
        if case.routes and astray:
            yield from _detours(case, astray[0])
        if case.routes and found and not astray:
            return
    sentence = " ".join(step.split()).rstrip(".:")
    quote = sentence if len(sentence) <= _LONGEST_QUOTE and '"' not in sentence else None
    for quoted in dict.fromkeys((quote, None)):
        if quoted or case.diagnosis.error_type != "unknown":
            yield Mistake("claim", {"quote": quoted, "error_type": case.diagnosis.error_type})


def slips(equation: Equation) -> Iterator[Mistake]:
    facts: dict[str, object] = {"expression": equation.plain, "stated": equation.stated}
    yield Mistake("slip", facts | {"value": equation.expected})
    yield Mistake("slip", facts | {"value": None})


def _against_the_route(case: Case, equation: Equation) -> Iterator[Mistake]:
    """Where the route does nearly the same calculation, the difference is the mistake."""
    if (did := operation_of(equation)) is None:
        return
    at_hand = given(case) | {e.value for e in equations(case.prefix) if e.holds}
    due = _due(case)
    for should in filter(None, map(operation_of, due)):
        facts: dict[str, object] = {"did": did.words(), "should": should.words()}
        if sorted(did.values) == sorted(should.values):
            yield Mistake("order" if did.verb == should.verb else "operator", facts)
        elif did.verb == should.verb:
            extra, lacking = _only_in(did, should), _only_in(should, did)
            if not set(should.values) <= at_hand:
                first = operation_of(due[0])
                skipped = set(should.values) - at_hand == {due[0].value}
                if first and skipped and len(extra) == len(lacking) == 1:
                    yield Mistake("skip", {"used": extra[0], "should": first.words()})
            elif len(extra) == len(lacking) == 1:
                yield Mistake("operand", facts | {"used": extra[0], "right": lacking[0]})
            elif len(lacking) == 1 and not extra:
                yield Mistake("omission", facts | {"right": lacking[0]})


def _due(case: Case) -> list[Equation]:
    return [e for step in case.routes[0].after(case.prefix) for e in equations(step)]


def _detours(case: Case, equation: Equation) -> Iterator[Mistake]:
    should = next(map(operation_of, _due(case)), None)
    for words in dict.fromkeys((should and should.words(), None)):
        yield Mistake("detour", {"expression": equation.plain, "should": words})


def _only_in(one: Operation, other: Operation) -> list[str]:
    return [t for t, value in zip(one.terms, one.values, strict=True) if value not in other.values]


def _from_nowhere(case: Case) -> Iterator[Mistake]:
    text = case.prefix + case.wrong_step
    for flaw in flaws(case, text, finished=False):
        if flaw.position >= len(case.prefix) and flaw.number:
            yield Mistake("unfounded", {"number": flaw.number})
            break
    results: list[Fraction] = [e.value for e in equations(text) if e.holds]
    is_last = text.rstrip() == case.attempt.response.rstrip()
    answers = numbers(case.attempt.answer or "")
    concludes = is_last or re.search(r"answer|\\boxed|####", case.wrong_step, re.IGNORECASE)
    on_the_way = set(results) & case.routes[0].results if case.routes else set()
    if concludes and len(answers) == 1 and answers[0].value in on_the_way:
        yield Mistake("early", {"number": show(answers[0].value)})
