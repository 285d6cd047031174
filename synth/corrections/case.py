"""A case: one attempt to correct, with all that is known about it."""

import re
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, count
from typing import Any

from corrigo.storage import spans
from corrigo.storage.ids import digest
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.diagnoses import Diagnosis
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Kind, Segment
from corrigo.synth.corrections.proposal import Proposal
from corrigo.synth.corrections.routes import Route, routes_of
from corrigo.synth.corrections.settings import CorrectSettings
from corrigo.synth.corrections.style import MARKER, spoken
from corrigo.synth.diagnosis.calibration import TRUSTED
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.boxes import last_box
from corrigo.synth.tasks.kind import TaskKind
from corrigo.synth.tasks.trace import Exchange, exchanges_of

Gate = Callable[[Kit, "Case", Proposal], Awaitable[str | None]]
"""Gives the reason why a proposal fails, if it does."""


@dataclass(frozen=True)
class Flaw:
    position: int
    reason: str
    number: str | None = None
    """The number from nowhere, if that is the flaw."""
    is_idle: bool = False
    """Whether it is a calculation whose result is never used."""


@dataclass(frozen=True, kw_only=True)
class Case:
    """A kind whose working can be checked by rule overrides the methods from `is_checkable` on."""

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
        """The index of the first step that a correction replaces."""
        return self.diagnosis.first_error_step if self.diagnosis else None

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
    def exchanges(self) -> list[Exchange]:
        """The attempt's turns, each with its outputs. One that ran no call is a single turn."""
        return exchanges_of(self.attempt.turns or ()) or [Exchange(self.attempt.response)]

    @cached_property
    def turn(self) -> int | None:
        """The index of the turn that holds the wrong step."""
        return self.turn_at(len(self.prefix))[0] if self.diagnosis else None

    def turn_at(self, position: int) -> tuple[int, int]:
        """The turn in which a character of the response stands, and its position there."""
        starts = [0, *accumulate(len(e.said + e.output) for e in self.exchanges[:-1])]
        index = bisect_right(starts, position) - 1
        return index, position - starts[index]

    @cached_property
    def routes(self) -> tuple[Route, ...]:
        """The known ways to the answer: the reference, then the siblings."""
        return routes_of(self.problem.reference, self.siblings)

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
        return (
            Segment(text=self.prefix, kind=Kind.PREFIX, origin=self.attempt.origin, train=train),
        )

    def error(self) -> Segment:
        """The wrong step as a segment."""
        return Segment(
            text=self.wrong_step,
            kind=Kind.ERROR,
            origin=self.attempt.origin,
            train=self.settings.train_on_error,
        )

    def holds_gold(self, text: str) -> bool:
        """In so many words."""
        gold = spoken(self.problem.answer)
        return bool(gold.strip()) and gold in spoken(text)

    def worded(self, kit: Kit, template: str, /, **values: object) -> str:
        """Render a template to one line. Its `pick` chooses among wordings by the attempt's id."""
        turn = count()

        def pick(options: Sequence[str]) -> str:
            return options[int(digest(self.attempt.id, template, next(turn)), 16) % len(options)]

        return " ".join(kit.prompts.render(template, pick=pick, **values).split())

    @cached_property
    def is_checkable(self) -> bool:
        """Whether code can follow the working from the question to the gold."""
        return False

    def results(self, text: str) -> list[object]:
        """What the text works out, in a form that is equal for the same working."""
        return []

    def flaws(self, text: str, *, finished: bool, follow: bool = True) -> list[Flaw]:
        """What is false on its face and, if it is to `follow` the working, what does not follow."""
        return []

    def gates(self, proposal: Proposal) -> dict[str, Gate]:
        return {}

    def vouches_for_prefix(self, proposal: Proposal) -> bool:
        return False

    def mended_step(self) -> str | None:
        """The wrong step, put right by rule."""
        return None

    def plan(self, step: str) -> dict[str, object] | None:
        """For a last step, which would give the answer: the values of `correct_plan`."""
        return None

    def advice(self, then: str) -> str | None:
        """What the text after a reflection does first, in words that the reflection can use."""
        return None

    def can_join(self, route: Route) -> bool:
        """Whether we can tell where on the route the prefix stands."""
        return not self.cut or route.after(self.prefix) != route.steps

    def concludes(self, route: Route, step: str) -> bool:
        """Whether a route's last step gives the answer, so that it needs no line after it."""
        return bool(route.sibling_id or last_box(step) or not self.problem.answer)

    def has_substance(self, step: str) -> bool:
        """Words that only announce a step are not yet one."""
        bare = spans.untagged(MARKER.sub("", step)).strip()
        return len(bare.split()) > 2 and not bare.endswith(":")

    async def states_gold(self, kit: Kit, text: str) -> bool:
        """What the question itself says is no leak."""
        return self.holds_gold(text) and not self.holds_gold(self.problem.question)

    def is_settled_before(self, turn: int) -> bool:
        """Whether the earlier turns' outputs give the answer, so that this one needs no call."""
        return self.holds_gold("\n".join(exchange.output for exchange in self.exchanges[:turn]))


def open_case(kind: TaskKind, *, problem: Problem, attempt: Attempt, **more: Any) -> Case:
    made: Case = (kind.of(problem, attempt.response).case or Case)(
        problem=problem, attempt=attempt, **more
    )
    return made
