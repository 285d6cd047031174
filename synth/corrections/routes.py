"""Routes: the reference and the correct siblings, as steps that can be lent to an attempt."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from fractions import Fraction
from functools import cached_property, lru_cache

from corrigo.storage import spans
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.segments import Origin
from corrigo.synth.corrections.style import (
    ANSWER_LINE,
    MARKER,
    without_annotations,
)
from corrigo.synth.steps import split_steps
from corrigo.synth.tasks.maths.equations import Equation, equations, numbers
from corrigo.synth.tasks.maths.equations.trees import leaves
from corrigo.synth.tasks.maths.repair.operations import circular

_COPIED_SHARE = 0.8
_BARE_ANSWER = 60
_DRAWING = re.compile(r"\[asy\].*?\[/asy\]\s*", re.DOTALL)
_DEFINITION = re.compile(r"\b[Ll]et(?:'s (?:say|call|assume))? \W{0,2}[A-Za-z]\b")


@dataclass(frozen=True)
class Route:
    steps: tuple[str, ...]
    """Bare of list markers, annotations and answer lines. Each but the last ones calculates."""
    origin: Origin
    sibling_id: str | None = None

    @cached_property
    def equations(self) -> tuple[Equation, ...]:
        return tuple(equation for found in self._by_step for equation in found)

    @cached_property
    def _by_step(self) -> tuple[list[Equation], ...]:
        return tuple(map(equations, self.steps))

    @cached_property
    def results(self) -> frozenset[Fraction]:
        return frozenset(equation.value for equation in self.equations)

    @cached_property
    def values(self) -> frozenset[Fraction]:
        """Every number on the route."""
        return self.results | {n.value for step in self.steps for n in numbers(step)}

    def after(self, prefix: str) -> tuple[str, ...]:
        """The steps that `prefix` has not yet taken."""
        done: dict[Fraction, list[Equation]] = defaultdict(list)
        for equation in equations(prefix):
            if equation.holds:
                done[equation.value].append(equation)
        written = " ".join(MARKER.sub("", prefix).split())

        def taken(step: str, found: list[Equation]) -> bool:
            if " ".join(step.split()) in written:
                return True
            reached = all(
                any(self._repeats(due, made) for made in done[due.value]) for due in found
            )
            return bool(found) and reached and not _DEFINITION.search(step)

        pairs = zip(self.steps, self._by_step, strict=True)
        return tuple(step for step, found in pairs if not taken(step, found))

    def _repeats(self, due: Equation, made: Equation) -> bool:
        """Equal results may be chance, so one number must be shared, and in the last step all."""
        used, also_used = ({leaf.value for leaf in leaves(e.tree)} for e in (due, made))
        is_last = due is self.equations[-1]
        return used == also_used if is_last else bool(used & also_used)


def routes_of(
    reference: str | None, siblings: Iterable[Attempt], gold: Fraction | None
) -> tuple[Route, ...]:
    """The solutions that hold no false equation, less the siblings that may have been lucky."""
    routes = [_route(reference or "", Origin.REFERENCE, None)]
    routes += [_route(s.response, Origin.POLICY, s.id) for s in siblings if not s.turns]
    routes = [r for r in routes if r.steps and all(equation.holds for equation in r.equations)]
    calculable = any(gold in route.results for route in routes)

    def shows_working(route: Route) -> bool:
        if circular(route.equations, gold):
            return False
        return gold in route.results if calculable else len(" ".join(route.steps)) > _BARE_ANSWER

    return tuple(route for route in routes if not route.sibling_id or shows_working(route))


def origin_of(text: str, routes: Iterable[Route], writer: Origin) -> Origin:
    """Whose text it is: the reference's, if a model that saw the reference mostly copied it."""
    words = text.split()
    for route in routes:
        if route.origin is Origin.REFERENCE:
            matcher = SequenceMatcher(None, words, " ".join(route.steps).split(), autojunk=False)
            copied = sum(run.size for run in matcher.get_matching_blocks() if run.size > 2)
            return Origin.REFERENCE if copied > _COPIED_SHARE * len(words) else writer
    return writer


# A problem's cases share their routes.
@lru_cache(maxsize=2048)
def _route(solution: str, origin: Origin, sibling_id: str | None) -> Route:
    solution = _DRAWING.sub("", solution)
    summary = spans.after_thought(solution)
    text = summary if "=" in summary else spans.untagged(solution)
    text = ANSWER_LINE.sub(lambda line: line[0] * ("=" in line[0]), without_annotations(text))
    steps: list[str] = []
    lead_in = ""
    for step in split_steps(text):
        lead_in += MARKER.sub("", step, count=1)
        if "=" in step or equations(step):
            steps.append(lead_in.strip())
            lead_in = ""
    return Route(tuple(filter(None, (*steps, lead_in.strip()))), origin, sibling_id)
