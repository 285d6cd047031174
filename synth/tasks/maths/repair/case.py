"""A case in mathematics: code can follow its calculations, and so check and mend them."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from itertools import accumulate

from corrigo.storage import spans
from corrigo.storage.records.segments import Kind
from corrigo.synth.corrections.case import Case, Flaw, Gate
from corrigo.synth.corrections.proposal import Proposal, joined
from corrigo.synth.corrections.routes import Route
from corrigo.synth.corrections.style import ANSWER_LINE, MARKER, wants_box, without_annotations
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.boxes import last_box
from corrigo.synth.tasks.maths.equations import (
    Equation,
    equations,
    false_equations,
    numbers,
    standing_slips,
)
from corrigo.synth.tasks.maths.equations.parser import STARTERS, parse
from corrigo.synth.tasks.maths.equations.tokens import tokenise
from corrigo.synth.tasks.maths.repair.grounding import NumberedCase, flaws
from corrigo.synth.tasks.maths.repair.operations import Operation, operation_of
from corrigo.synth.tasks.maths.repair.recalculate import carried
from corrigo.synth.tasks.maths.routes import WorkedRoute

_PLANS_OR_INFERS = re.compile(
    r"=|\b(?:add|subtract|multipl|divid|convert|formula|equivalent|assum|sum\b|so\b|means|since)",
    re.IGNORECASE,
)
_OPERATES = re.compile(
    r"=|\d ?[-+*/x×÷] ?\$?\d|\b(?:add|subtract|multipl|divid|convert|plus|minus)", re.I
)
_MATHS = re.compile(r"\$\$(.+?)\$\$|\$([^$\n]+)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]", re.DOTALL)
_RIGHT_SIDE = re.compile(
    r"(?:=|\bis\b|\bequals\b)\s*([^=\n]+?)(?=[.,;]?(?:\s+[a-z]{2,}\b|\s*$)|=)", re.M
)
_LAYOUT = re.compile(r"\\(?:left|right|text|mathrm|[,;! ])|[\s${}]")


class MathCase(NumberedCase):
    @cached_property
    def cut(self) -> int | None:
        """Words that plan a wrong calculation go with it. A mere slip leaves its plan standing."""
        if self.diagnosis is None:
            return None
        steps, cut = self.attempt.steps, self.diagnosis.first_error_step
        if not self.is_checkable or any(map(self._is_mere_slip, equations(steps[cut]))):
            return cut
        for index in reversed(range(cut)):
            if equations(steps[index]) or spans.closings(steps[index]):
                break
            if _PLANS_OR_INFERS.search(steps[index]):
                cut = index
        return cut

    def _is_mere_slip(self, equation: Equation) -> bool:
        on_route = any(equation.value in route.values for route in self.routes)
        return not equation.holds and (on_route or not self.routes)

    def results(self, text: str) -> list[object]:
        return [(equation.plain, equation.stated_value) for equation in equations(text)]

    def flaws(self, text: str, *, finished: bool, follow: bool = True) -> list[Flaw]:
        slips = (
            Flaw(e.stated_span[0], f"{e.plain} is not {e.stated}") for e in standing_slips(text)
        )
        return [*slips, *(flaws(self, text, finished=finished) if follow else ())]

    def gates(self, proposal: Proposal) -> dict[str, Gate]:
        follows = self.is_checkable and not proposal.uses_tools
        blames = follows and any(segment.kind is Kind.REFLECTION for segment in proposal.segments)
        gates = {
            "equations": _equations,
            "derivation": follows and _derivation,
            "reflection": blames and _blame,
        }
        return {name: gate for name, gate in gates.items() if gate}

    def vouches_for_prefix(self, proposal: Proposal) -> bool:
        """Whether each step works out what a right solution needs. Words alone show nothing."""
        found = [equations(step) for step in self.attempt.steps[: self.cut]]
        if not all(found):
            return False
        if not self.routes:
            # The gates follow the correction's numbers, and mask a prefix that is of no use to it.
            return self.is_checkable and not proposal.restart
        results = {result for route in self.routes for result in route.results}
        return all(equation.value in results for made in found for equation in made)

    def mended_step(self) -> str | None:
        """With its arithmetic mended, unless that leads off every known route."""
        step = without_annotations(self.wrong_step)
        mended = carried(step) if false_equations(step) else None
        if mended is None or not (found := equations(mended)):
            return None
        on_route = any(found[-1].value in route.values for route in self.routes)
        return mended if on_route or not self.routes else None

    def plan(self, step: str) -> dict[str, object] | None:
        found = equations(step)
        if len(found) != 1 or found[0].value != self.gold:
            return None
        operation = operation_of(found[0])
        return {"do": operation.words(), "parts": _in_parts(operation)} if operation else None

    def advice(self, then: str) -> str | None:
        # What the wrong step had right is no advice.
        done = {equation.value for equation in equations(self.wrong_step) if equation.holds}
        first = next((operation_of(e) for e in equations(then)[:1] if e.value not in done), None)
        at_hand = self.given | {number.value for number in numbers(self.prefix)}
        return first.words() if first and at_hand >= set(first.values) else None

    def can_join(self, route: Route) -> bool:
        if self.is_checkable and isinstance(route, WorkedRoute):
            return self.gold in route.results
        return super().can_join(route)

    def concludes(self, route: Route, step: str) -> bool:
        if last_box(step) is not None:
            return True
        if wants_box(self.attempt) or "Answer:" in self.attempt.prompt:
            return False
        line = step.rpartition("\n")[2]
        return not equations(line) and [n.value for n in numbers(line)][-1:] == [self.gold]

    def has_substance(self, step: str) -> bool:
        if self.is_checkable and not _OPERATES.search(step):
            return False  # It only restates the question.
        return bool(re.search(r"[=<>\\]|\d", spans.untagged(MARKER.sub("", step))))

    async def states_gold(self, kit: Kit, text: str) -> bool:
        """In any form. A number that the question gives leaks only as a calculation's result."""
        gold, value = self.problem.answer, self.gold
        if value is not None:
            # A calculation that the attempt itself set up came from no one else.
            own = any(equation.value == value for equation in equations(self.wrong_step))
            if abs(value) in self.given:
                return not own and any(equation.value == value for equation in equations(text))
            forms = {abs(value), abs(value) / 100} if "%" in gold else {abs(value)}
            return any(number.value in forms for number in numbers(text)) or (
                not own and value in _values(text)
            )
        if _spells(text, gold):
            return not _spells(self.problem.question, gold)
        for candidate in _candidates(text):
            if await kit.verifier.aequal(gold, candidate):
                return True
        return False


async def _equations(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    quotable = {
        _key(e)
        for s in proposal.segments
        if s.kind in (Kind.PREFIX, Kind.ERROR)
        for e in false_equations(s.text)
    }
    for segment in proposal.segments:
        for equation in false_equations(segment.text) if segment.kind is Kind.REFLECTION else ():
            if _key(equation) not in quotable:
                return f"{equation.plain} is not {equation.stated}"
    path = proposal.sound_path()
    ends = list(accumulate(len(segment.text) for segment in path))
    for equation in standing_slips(joined(path)):
        # An equation may start in the segment before the one that states its value.
        if path[bisect_right(ends, equation.stated_span[0])].train:
            return f"{equation.plain} is not {equation.stated}"
    return None


def _key(equation: Equation) -> tuple[Fraction, Fraction]:
    return equation.value, equation.stated_value


async def _blame(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    """A step that stops too early is wrong for all that its calculations are right."""
    blamed = equations(case.wrong_step)
    remade = {e.value for e in equations(joined(proposal.sound_path()))}
    is_last = not case.attempt.response[len(case.prefix + case.wrong_step) :].strip()
    stops = is_last or last_box(case.wrong_step) or ANSWER_LINE.search(case.wrong_step)
    if blamed and not stops and all(e.holds and e.value in remade for e in blamed):
        return f"it blames {blamed[0].plain}, which the correction needs too"
    return None


async def _derivation(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    assert isinstance(case, MathCase)
    start = 0 if proposal.restart else len(proposal.prefix)
    found = flaws(case, joined(proposal.sound_path()), finished=proposal.finished)
    # Where a lone step leads is for its continuations to show.
    certain = (flaw for flaw in found if proposal.finished or not flaw.is_idle)
    return next((flaw.reason for flaw in certain if flaw.position >= start), None)


def _in_parts(operation: Operation) -> dict[str, object] | None:
    """A two-number calculation split at the tens, as one does it in the head."""
    if len(operation.values) != 2 or any(v.denominator > 1 or v < 0 for v in operation.values):
        return None
    a, b = map(int, operation.values)
    if operation.verb == "multiply" and (b < 11 or not b % 10):
        a, b = b, a
    ones = b % 10
    tens = b - ones
    if operation.verb == "divide" or not tens or not ones:
        return None
    first = {"add": a + tens, "subtract": a - tens, "multiply": a * tens}[operation.verb]
    return {"verb": operation.verb, "a": a, "b": b, "tens": tens, "ones": ones, "first": first}


def _values(text: str) -> Iterator[Fraction]:
    """What each expression comes to, whether or not the text works it out."""
    tokens, at = tokenise(text, 0, len(text)), 1
    while at < len(tokens) - 1:
        side = parse(tokens, at) if tokens[at].kind in STARTERS else None
        at = max(side.stop if side else 0, at + 1)
        if side:
            yield side.tree.value


def _spells(text: str, gold: str) -> bool:
    bare = _LAYOUT.sub("", gold).replace("dfrac", "frac")
    if bare.isalpha():
        return bool(re.search(rf"\b{bare}\b", text, re.IGNORECASE if len(bare) > 1 else 0))
    squeezed = _LAYOUT.sub("", text).replace("dfrac", "frac")
    return bool(re.search(rf"(?<!\d){re.escape(bare)}(?!\d)", squeezed))


def _candidates(text: str) -> list[str]:
    spans = [next(filter(None, match.groups())) for match in _MATHS.finditer(text)]
    sides = [side for span in spans for side in span.split("=")]
    sides += _RIGHT_SIDE.findall(_MATHS.sub(" ", text))
    sides += [text[number.start : number.end] for number in numbers(text)]
    return [side for side in dict.fromkeys(s.strip(" .,&") for s in sides) if side]
