"""Routes: the reference and the correct siblings, as steps that can be lent to an attempt."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from fractions import Fraction
from functools import cached_property

from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Origin
from corrigo.synth.corrections.style import (
    ANSWER_LINE,
    MARKER,
    after_thinking,
    without_annotations,
    without_thinking_tags,
)
from corrigo.synth.equations import Equation, equations, false_equations, numbers
from corrigo.synth.steps import split_steps

_COPIED_SHARE = 0.8
_DEFINITION = re.compile(r"\b[Ll]et(?:'s (?:say|call|assume))? \W{0,2}[A-Za-z]\b")


@dataclass(frozen=True)
class Route:
    steps: tuple[str, ...]
    """Bare of list markers, annotations and answer lines. Each but the last ones calculates."""
    origin: Origin
    sibling_id: str | None = None

    @cached_property
    def equations(self) -> tuple[Equation, ...]:
        return tuple(equation for step in self.steps for equation in equations(step))

    @cached_property
    def results(self) -> frozenset[Fraction]:
        return frozenset(equation.value for equation in self.equations)

    @cached_property
    def values(self) -> frozenset[Fraction]:
        """Every number on the route."""
        return self.results | {n.value for step in self.steps for n in numbers(step)}

    def after(self, prefix: str) -> tuple[str, ...]:
        """The steps that `prefix` has not yet taken."""
        reached = {equation.value for equation in equations(prefix) if equation.holds}
        written = " ".join(MARKER.sub("", prefix).split())

        def taken(step: str) -> bool:
            if " ".join(step.split()) in written:
                return True
            results = {equation.value for equation in equations(step)}
            return bool(results) and results <= reached and not _DEFINITION.search(step)

        return tuple(step for step in self.steps if not taken(step))


def routes_of(problem: Problem, siblings: Iterable[Attempt]) -> tuple[Route, ...]:
    """The routes that hold no false equation."""
    routes = [Route(_steps(problem.reference or ""), Origin.REFERENCE)]
    routes += [Route(_steps(s.response), Origin.POLICY, s.id) for s in siblings if not s.turns]
    return tuple(r for r in routes if r.steps and not any(map(false_equations, r.steps)))


def origin_of(text: str, routes: Iterable[Route], writer: Origin) -> Origin:
    """Whose text it is: the reference's, if a model that saw the reference mostly copied it."""
    words = text.split()
    for route in routes:
        if route.origin is Origin.REFERENCE:
            matcher = SequenceMatcher(None, words, " ".join(route.steps).split(), autojunk=False)
            copied = sum(run.size for run in matcher.get_matching_blocks() if run.size > 2)
            return Origin.REFERENCE if copied > _COPIED_SHARE * len(words) else writer
    return writer


def _steps(solution: str) -> tuple[str, ...]:
    summary = after_thinking(solution)
    text = summary if "=" in summary else without_thinking_tags(solution)
    text = ANSWER_LINE.sub(lambda line: line[0] * ("=" in line[0]), without_annotations(text))
    steps: list[str] = []
    lead_in = ""
    for step in split_steps(text):
        lead_in += MARKER.sub("", step, count=1)
        if "=" in step or equations(step):
            steps.append(lead_in.strip())
            lead_in = ""
    return (*steps, lead_in.strip()) if lead_in.strip() else tuple(steps)
