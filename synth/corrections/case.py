"""A case: one attempt to correct, with all that is known about it."""

import re
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from corrigo.storage import spans
from corrigo.storage.records.attempts import Attempt, Purpose
from corrigo.storage.records.diagnoses import Diagnosis
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Kind, Origin, Segment
from corrigo.synth.corrections.routes import Route, routes_of
from corrigo.synth.corrections.settings import CorrectSettings
from corrigo.synth.diagnosis.calibration import TRUSTED
from corrigo.synth.tasks.maths.equations import Equation, equations, numbers
from corrigo.synth.tasks.maths.locate.problem_types import ALGEBRA

_PLANS_OR_INFERS = re.compile(
    r"=|\b(?:add|subtract|multipl|divid|convert|formula|equivalent|assum|sum\b|so\b|means|since)",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class Case:
    problem: Problem
    attempt: Attempt
    diagnosis: Diagnosis | None = None
    """None only for a method that takes undiagnosed attempts."""
    siblings: tuple[Attempt, ...] = ()
    """Correct attempts at the same problem, shortest first."""
    settings: CorrectSettings = field(default_factory=CorrectSettings)

    @property
    def is_guess(self) -> bool:
        """Whether the diagnosis only says where to try again from. The step may well be sound."""
        if (diagnosis := self.diagnosis) is None:
            return False
        return (
            diagnosis.confidence < TRUSTED if diagnosis.trusted is None else not diagnosis.trusted
        )

    @cached_property
    def in_thought(self) -> bool:
        """Whether the wrong step is part of the attempt's thinking."""
        return spans.ends_in_thought(self.prefix + self.wrong_step, self.attempt.response)

    @cached_property
    def cut(self) -> int | None:
        """The index of the first step that a correction replaces.

        Words that plan a wrong calculation go with it. A mere slip leaves its plan standing.
        """
        if self.diagnosis is None:
            return None
        steps, cut = self.attempt.steps, self.diagnosis.first_error_step
        if not self.is_arithmetic or any(map(self._is_mere_slip, equations(steps[cut]))):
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

    @cached_property
    def prefix(self) -> str:
        """The attempt up to its wrong step."""
        return self.attempt.before(self.cut or 0)

    @cached_property
    def wrong_step(self) -> str:
        """The wrong step with its plan and the space after it, short of a thought's end."""
        last = self.diagnosis.first_error_step if self.diagnosis else 0
        step = self.attempt.before(last + 1)[len(self.prefix) :]
        thought = spans.before_closing(step)
        return thought if thought.strip() else step

    @cached_property
    def routes(self) -> tuple[Route, ...]:
        """The known ways to the answer: the reference, then the siblings."""
        return routes_of(self.problem.reference, self.siblings, self.gold)

    @cached_property
    def gold(self) -> Fraction | None:
        """The gold answer, if it is one plain number."""
        gold = self.problem.answer.strip(" $\\%")
        found = numbers(gold)
        if len(found) != 1 or re.search(r"[\w\\]", gold[: found[0].start] + gold[found[0].end :]):
            return None
        return -found[0].value if "-" in gold[: found[0].start] else found[0].value

    @cached_property
    def given(self) -> frozenset[Fraction]:
        """The numbers in the question."""
        return frozenset(number.value for number in numbers(self.problem.question))

    @cached_property
    def is_arithmetic(self) -> bool:
        """Whether plain calculations lead from the question's numbers to the gold."""
        if self.gold is None or not self.given or ALGEBRA.search(self.problem.question):
            return False
        if self.routes:
            return self.gold in self.routes[0].results
        # With no solution to go by, the attempt shows what kind of problem it is.
        results = {equation.stated_value for equation in equations(self.attempt.response)}
        answers = {number.value for number in numbers(self.attempt.answer or "")}
        return len(self.attempt.steps) < 2 or bool(results & answers)

    @cached_property
    def gap(self) -> str:
        """What the attempt puts between two steps."""
        for text in (self.wrong_step, self.prefix):
            if gap := re.search(r"\n+(?=[ \t]*$)", text):
                return gap[0][:2]
        return "\n"

    def kept(self, *, train: bool = True) -> tuple[Segment, ...]:
        """The prefix as a segment, if there is any. It is masked later unless shown sound."""
        if not self.prefix:
            return ()
        return (Segment(text=self.prefix, kind=Kind.PREFIX, origin=self._author, train=train),)

    def error(self) -> Segment:
        """The wrong step as a segment."""
        return Segment(
            text=self.wrong_step,
            kind=Kind.ERROR,
            origin=self._author,
            train=self.settings.train_on_error,
        )

    @property
    def _author(self) -> Origin:
        if self.attempt.purpose is not Purpose.INJECTED:
            return Origin.POLICY
        return Origin.TEMPLATE if self.attempt.model == "rule" else Origin.TEACHER
