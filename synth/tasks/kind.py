"""A task kind: all that is particular to one sort of problem. See docs/adding-a-task.md."""

import json
import random
import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ClassVar

from corrigo.storage import spans
from corrigo.storage.journal import Journal
from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.problems import Problem
from corrigo.synth.diagnosis.error_types import MEANINGS
from corrigo.synth.steps import split_steps
from corrigo.synth.tasks.boxes import last_box
from corrigo.synth.tasks.curation import Curation
from corrigo.synth.tasks.doubts import Dissent, Doubt, doubt_choice
from corrigo.synth.tasks.task import Task, VerifySettings
from corrigo.synth.tasks.trace import Episode, Exchange
from corrigo.synth.tools.calls import PYTHON
from corrigo.synth.tools.functions import Function
from corrigo.synth.tools.sandbox.bubblewrap import require_sandbox
from corrigo.synth.tools.settings import ToolSettings
from corrigo.synth.tools.toolbox import Python, Tool

_MARKED = re.compile(
    r"<(answer|final_answer|solution)>(?P<tagged>(?:(?!<\1>).)*?)(?:</\1>|\Z)"
    r"|(?:\banswer[*_]{0,2}(?: is\b:?|[:：])|^####)[*_\s]{0,8}(?P<line>[^\n]+)",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)
_LETTER = re.compile(r"(?i:option )?\(?[A-Z](?:\Z|[).:](?:\s|\Z))")
IN_PART = "in_part"
"""The `by` of a ruling that a teacher may add to, through the kind's `review`."""
MAY_WAIT = ContextVar("may_wait", default=True)
"""False while a kind with `short_answers` judges in the event loop."""


class MustWait(Exception):
    """Raised there by a judge that has slow work after all. It is called again, in a thread."""


@dataclass(frozen=True, slots=True)
class Ruling:
    verdict: Verdict
    answer: str | None = None
    """The final answer, as the response wrote it."""
    by: str | None = None
    """What settled it: exact, symbolic or custom. None if nothing was compared."""
    score: float | None = None
    feedback: str | None = None


class TaskKind:
    """Only `judge` has no default. What a kind brings to the stages above it is typed loosely,
    since those stages import this module."""

    version: ClassVar[str] = ""
    """Of a built-in kind's verdicts. A user's kind goes by a hash of its file."""
    instruction: ClassVar[str | None] = None
    """The words after the question, in place of those of `task.answer_format`."""
    spec: ClassVar[tuple[str, ...]] = ()
    """The columns that are part of a problem. They become `problem.spec`."""
    optional: ClassVar[tuple[str, ...]] = ()
    """More of them, which a file may lack."""
    one_of: ClassVar[tuple[str, ...]] = ()
    """Those of the optional columns of which a problem with no gold needs at least one."""
    usual_columns: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """More names for the `question`, the `reference` and the `response`, after the usual ones."""
    needs_gold: ClassVar[bool] = True
    rewarded: ClassVar[bool] = False
    """Whether imported attempts bring their verdict as `reward` in `meta`, and have no gold."""
    short_answers: ClassVar[bool] = False
    """Whether `judge` only compares a final answer, so quickly that it needs no thread."""
    needs_working: ClassVar[bool] = False
    """Whether an answer has to be worked out, so that one that is only stated may be a guess."""
    by_turn: ClassVar[bool] = False
    """Whether a step is a whole turn: what the model said, with its calls' outputs."""
    partial_credit: ClassVar[bool] = False
    """Whether RL is rewarded with a ruling's score, from 0 to 1, in place of its verdict."""
    can_be_hedged: ClassVar[bool] = False
    """Whether a wordy reply can make itself undecided. RL then gives that 0, not a free pass."""
    error_types: ClassVar[Mapping[str, str]] = {str(name): text for name, text in MEANINGS.items()}
    locators: ClassVar[Sequence[Any]] = ()
    """Each a `Locator`. They run unless `diagnose.locate` names others."""
    methods: ClassVar[Sequence[Any]] = ()
    """Each a `Method`. It is tried first in its family."""
    text_methods: ClassVar[Sequence[str] | None] = None
    """The names of the general methods for plain text that a family tries, if not all of them."""
    gates: ClassVar[Mapping[str, Any]] = {}
    """By name: an async function of (kit, case, proposal) that gives the reason for a refusal."""
    flags: ClassVar[Mapping[str, Callable[[Problem, Attempt, int, int], Doubt | None]]] = {
        "lucky_answer": doubt_choice
    }
    """By name: a doubt about a correct attempt, given its problem's successes and samples."""
    curation: ClassVar[Curation | None] = None
    case: ClassVar[Any] = None
    """A subclass of `Case`, for a kind whose working can be checked by rule."""

    def __init__(self, task: Task, limits: VerifySettings, journal: Journal | None) -> None:
        self.task, self.limits, self.journal = task, limits, journal

    def check(self) -> str | None:
        """Before a build: raise `UserError` if it could not run. It may give a warning."""
        runs_python = any(isinstance(tool, Python) for tool in self.offered())
        return require_sandbox(self.task.tools) if runs_python and self.task.tools else None

    def read_gold(self, value: Any) -> tuple[str, dict[str, Any]] | None:
        """A file's gold as text, and what it adds to the spec. None reads a worked solution's."""
        if isinstance(value, dict | list):
            return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str), {}
        return (value.strip(), {}) if isinstance(value, str) else None

    def gold_fault(self, gold: str) -> str | None:
        """Why a gold cannot be judged against."""
        return "the gold is empty" if self.needs_gold and not gold.strip() else None

    def prove(self, problem: Problem) -> Any:
        """At import: why the problem cannot be judged, which sets it aside. It may be async."""

    def pose(self, question: str, spec: Mapping[str, Any]) -> str:
        """The question as it is stored and asked, with whatever the model must see of the spec."""
        return question

    def tools(self) -> Sequence[Tool]:
        """What the policy can call, if the recipe has `task.tools`."""
        runs_python = not self.task.functions or PYTHON in self.task.functions
        return [Python(self.task.tools)] if self.task.tools and runs_python else []

    def offered(self, kit: Any = None) -> Sequence[Tool]:
        """Those, and the recipe's `task.functions`. To be run, they are given the `Kit`."""
        seconds = (self.task.tools or ToolSettings()).seconds
        tools = [*self.tools(), *(Function(n, seconds) for n in self.task.functions if n != PYTHON)]
        return [*{tool.declaration["function"]["name"]: tool for tool in tools}.values()]

    def judge(self, problem: Problem, episode: Episode) -> Any:
        """A `Ruling`, a bool, or None if it cannot tell. It may be async."""
        raise NotImplementedError("a task kind needs a method `judge(problem, episode)`")

    async def review(self, kit: Any, problem: Problem, attempt: Attempt) -> Attempt:
        """With `verify.teacher`: the teacher's word on an attempt that was ruled by `IN_PART`."""
        return attempt

    def steps(self, episode: Episode) -> tuple[str, ...]:
        """The parts of which a diagnosis names one. They join back to the response."""
        if self.by_turn and episode.turns:
            return tuple(exchange.said + exchange.output for exchange in episode.exchanges)
        # Where the task needs tools, a reply that calls none is one turn.
        is_one_turn = self.by_turn and self.task.tools and episode.response
        return (episode.response,) if is_one_turn else split_steps(episode.response)

    def final_answer(self, said: str) -> str | None:
        """What the text last marks as its answer: in a box, in tags or after `Answer:`."""
        marks = list(_MARKED.finditer(said))
        stated = marks and (marks[-1]["tagged"] or marks[-1]["line"] or "").strip(" *\n")
        return last_box(said[marks[-1].start() if marks else 0 :]) or stated or last_box(said)

    def picks_letter(self, reply: str) -> bool:
        """Whether the reply's answer is an option's letter."""
        said = spans.said(reply)
        return bool(_LETTER.match((self.final_answer(said) or said).strip()))

    def equal(self, gold: str, answer: str) -> bool | None:
        """Whether two bare answers are the same one."""
        return gold.strip() == answer.strip()

    def of(self, problem: Problem, response: str = "") -> "TaskKind":
        """The kind whose locators, flags and case hold for this attempt."""
        return self

    def doubt_gold(
        self, problem: Problem, dissents: Sequence[Dissent], samples: int, supported: bool
    ) -> Doubt | None:
        """Whether the wrong attempts' agreement shows that the gold is wrong."""
        return None

    def slips(
        self, problem: Problem, solution: str, rng: random.Random
    ) -> Iterator[tuple[tuple[str, ...], Any]]:
        """Copies of a right solution with a mistake made by rule: their steps and `Finding`."""
        return iter(())

    def spoilt(
        self, kit: Any, problem: Problem, attempt: Attempt, rng: random.Random
    ) -> AsyncIterator[tuple[Sequence[Exchange], Any]] | None:
        """The same for a kind that goes `by_turn`: copies of a right trace, with `Finding`s."""
        return None

    def slip_in(self, question: str, steps: Sequence[str]) -> Any:
        """The `Finding` of a step that is false on its face, if there is one."""

    async def rivals(self, problem: Problem) -> Sequence[str] | None:
        """Wrong options for a gold in words, beside a model's. None makes them from its numbers."""
        return None

    def known_facts(self, problem: Problem) -> Sequence[str]:
        """Ever fuller hints that stop short of the gold. Without any, the reference is cut."""
        return ()

    def lesson(self, error_type: str, heading: str, cases: Sequence[Any]) -> dict[str, Any]:
        """The `subject`, `trigger` and `action` of a note on a mistake, where it has words."""
        return {}

    def close(self) -> None:
        """Stop whatever it has started."""
