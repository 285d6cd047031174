"""Say what a wrong step did wrong, from what can be checked in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction

from corrigo.storage import spans
from corrigo.storage.records.diagnoses import Diagnosis
from corrigo.storage.records.segments import Origin
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.leaks import mention_of_help
from corrigo.synth.corrections.style import MARKER, without_annotations
from corrigo.synth.tasks.maths.equations import Equation, equations, numbers
from corrigo.synth.tasks.maths.repair.grounding import flaws, one_step_from
from corrigo.synth.tasks.maths.repair.operations import Operation, operation_of

_LONGEST_QUOTE = 160
_CONCLUDES = re.compile(r"answer|\\boxed|####", re.IGNORECASE)
_ONLOOKER = re.compile(r"\b(?:student|solver|solution|model|author|step \d)", re.IGNORECASE)


@dataclass(frozen=True)
class Mistake:
    kind: str
    """One of the kinds that the template `correct_reflection` has words for."""
    facts: dict[str, object] = field(default_factory=dict)
    origin: Origin = Origin.TEMPLATE


def mistakes(case: Case) -> Iterator[Mistake]:
    """Descriptions of the wrong step that the evidence bears out, the most telling first."""
    assert case.diagnosis is not None
    step = spans.untagged(MARKER.sub("", without_annotations(case.wrong_step))).strip()
    found = equations(step)
    routed = bool(case.routes) and case.is_arithmetic
    astray = [e for e in found if not any(e.value in route.values for route in case.routes)]
    answer = _answer_in(case, step)
    # A step that gives the wrong answer is wrong, however unsure the diagnosis is that it is first.
    sure = answer is not None or not case.is_guess
    if routed and astray:
        yield from _near_misses(case, astray[0], sure)
    for equation in found:
        if not equation.holds:
            yield from slips(equation, rethink=routed and equation in astray)
    if not sure:
        return
    if answer is not None and case.is_arithmetic:
        yield from _conclusions(case, *answer)
    # A calculation that a right solution makes too is no mistake, whatever the diagnosis says.
    blameless = routed and bool(found) and not astray
    if not blameless:
        yield from _explained(case, case.diagnosis)
    for flaw in flaws(case, case.prefix + case.wrong_step, finished=False):
        if flaw.position >= len(case.prefix) and flaw.number:
            yield Mistake("unfounded", {"number": flaw.number})
    if routed and astray and _is_one_step_short(case, astray[-1].value):
        if answer is not None:
            yield Mistake("unasked", {"number": answer[1]})
        return
    if routed and astray:
        impossible = astray[0].value < 0 <= min(case.routes[0].results)
        yield Mistake("negative" if impossible else "detour", {"expression": astray[0].plain})
    if not blameless:
        yield from _claims(step, case.diagnosis.error_type)


def slips(equation: Equation, *, rethink: bool = False) -> Iterator[Mistake]:
    """With the right value, and then without it, for when that value is the answer."""
    facts: dict[str, object] = {"expression": equation.plain, "stated": equation.stated}
    for value in (equation.outcome, None):
        yield Mistake("slip", facts | {"value": value, "rethink": rethink})


def _explained(case: Case, diagnosis: Diagnosis) -> Iterator[Mistake]:
    """The diagnosis's own words, where they say something definite that a solver could say."""
    text = diagnosis.explanation.strip()
    by_rule = diagnosis.locator in ("arithmetic", "reference")
    if by_rule and diagnosis.error_type == "unknown" and diagnosis.expected is None:
        return
    if diagnosis.locator in ("rollout", "prm") or not 0 < len(text) <= 2 * _LONGEST_QUOTE:
        return
    if not _ONLOOKER.search(text) and not mention_of_help(case, text):
        by_teacher = diagnosis.locator in ("judge", "injected")
        origin = Origin.TEACHER if by_teacher else Origin.TEMPLATE
        yield Mistake("explained", {"explanation": text}, origin)


def _answer_in(case: Case, step: str) -> tuple[Fraction, str] | None:
    """The attempt's final answer, if this step arrives at it: its value and its spelling."""
    final = numbers(case.attempt.answer or "")
    later = case.attempt.response[len(case.prefix + case.wrong_step) :]
    if len(final) != 1 or equations(later):
        return None
    if not equations(step) and later.strip() and not _CONCLUDES.search(step):
        return None
    stated = [number for number in numbers(step) if number.value == final[0].value]
    return (stated[-1].value, step[stated[-1].start : stated[-1].end]) if stated else None


def _conclusions(case: Case, value: Fraction, written: str) -> Iterator[Mistake]:
    worked_out = {e.stated_value for e in equations(case.prefix + case.wrong_step)}
    if value not in worked_out:
        yield Mistake("guess", {"number": written})
    elif case.routes and value in case.routes[0].results:
        yield Mistake("early", {"number": written})


def _near_misses(case: Case, equation: Equation, sure: bool) -> Iterator[Mistake]:
    """Where the route does nearly the same calculation, the difference is the mistake."""
    if (did := operation_of(equation)) is None:
        return
    due = [e for step in case.routes[0].after(case.prefix) for e in equations(step)]
    operations = list(filter(None, map(operation_of, due)))
    for should in operations:
        if sorted(did.values) == sorted(should.values):
            facts: dict[str, object] = {"did": did.words(), "verb": should.verb}
            yield Mistake("order" if did.verb == should.verb else "operator", facts)
    # With other numbers it may be a step of another route, in another order.
    assert case.diagnosis is not None
    unmatched = case.diagnosis.locator == "reference" and case.diagnosis.expected is None
    if not sure or unmatched:
        return
    at_hand = _at_hand(case)
    for should in (operation for operation in operations if operation.verb == did.verb):
        extra, lacking = _only_in(did, should), _only_in(should, did)
        missing = set(should.values) - at_hand
        if len(lacking) != 1 or len(extra) > 1:
            continue
        if not missing:
            facts = {"right": lacking[0], "used": "".join(extra)}
            yield Mistake("operand" if extra else "omission", facts)
        elif extra and missing == {due[0].value}:
            yield Mistake("skip", {"used": extra[0]})


def _at_hand(case: Case) -> frozenset[Fraction]:
    return case.given | {e.value for e in equations(case.prefix) if e.holds}


def _is_one_step_short(case: Case, value: Fraction) -> bool:
    """Whether a result that no known route has may still lie on a right one."""
    return any(case.gold in one_step_from({value, other}) for other in _at_hand(case))


def _only_in(one: Operation, other: Operation) -> list[str]:
    return [t for t, value in zip(one.terms, one.values, strict=True) if value not in other.values]


def _claims(step: str, error_type: str) -> Iterator[Mistake]:
    """All that is left to say: which words were wrong, and the diagnosis's name for the error."""
    sentence = re.split(r"(?<=[a-z\d]{2}[.!?]) (?=[A-Z])", " ".join(step.split()))[-1].rstrip(".:")
    if 0 < len(sentence) <= _LONGEST_QUOTE and '"' not in sentence:
        yield Mistake("claim", {"quote": sentence, "error_type": error_type})
    if error_type != "unknown":
        yield Mistake("claim", {"quote": None, "error_type": error_type})
