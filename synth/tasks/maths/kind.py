"""The `math` kind: it hands this folder's verifier, locators and repairs to the stages."""

import json
import random
import re
from collections.abc import Iterator, Sequence
from typing import Any

from corrigo.storage.journal import Journal
from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.problems import Problem
from corrigo.synth.diagnosis.calibration import UNMEASURED
from corrigo.synth.diagnosis.locator import Finding
from corrigo.synth.steps import split_steps
from corrigo.synth.tasks.doubts import Doubt, doubt_choice
from corrigo.synth.tasks.kind import Ruling, TaskKind
from corrigo.synth.tasks.maths.answers.choices import Choice
from corrigo.synth.tasks.maths.answers.commitment import commitment, final_answer
from corrigo.synth.tasks.maths.answers.exact import Open, same_exactly
from corrigo.synth.tasks.maths.answers.golds import gold_fault
from corrigo.synth.tasks.maths.answers.notation import MAX_ANSWER_CHARS
from corrigo.synth.tasks.maths.answers.pool import Pool
from corrigo.synth.tasks.maths.answers.words import is_option
from corrigo.synth.tasks.maths.lessons import lesson
from corrigo.synth.tasks.maths.locate import arithmetic, reference
from corrigo.synth.tasks.maths.locate.flags import doubt_gold, doubt_working
from corrigo.synth.tasks.maths.locate.slips import slipped
from corrigo.synth.tasks.maths.repair.case import MathCase
from corrigo.synth.tasks.maths.repair.exact_fix import exact_fix
from corrigo.synth.tasks.maths.repair.grounding import sign_of_luck
from corrigo.synth.tasks.maths.routes import spelled_out
from corrigo.synth.tasks.maths.working import read_working
from corrigo.synth.tasks.options import options_in
from corrigo.synth.tasks.task import Task, VerifySettings
from corrigo.synth.tasks.trace import Episode

_VERDICTS = {True: Verdict.CORRECT, False: Verdict.WRONG, None: Verdict.UNDECIDED}
_PROGRAMMING = re.compile(
    r"```|\b(?:xor|bitwise|python|assert|(?:write|implement) a (?:function|program))\b|\bdef \w+\(",
    re.IGNORECASE,
)
_NOT_A_VALUE = re.compile(r'\s*(?:[{"]|\[\s*["{\[]|[^\W\d]{3})')


def _luck(problem: Problem, attempt: Attempt, successes: int, samples: int) -> Doubt | None:
    if sign := sign_of_luck(problem, attempt):
        return Doubt(f"The answer is right, but {sign}.")
    return doubt_choice(problem, attempt, successes, samples)


class Mathematics(TaskKind):
    version = "math@5"
    """Raise this with any change that can alter a verdict. Corpora are then verified again."""
    short_answers = needs_working = True
    locators = (arithmetic.LOCATOR, reference.LOCATOR)
    methods = (exact_fix,)
    case = MathCase
    gold_fault, final_answer = staticmethod(gold_fault), staticmethod(final_answer)
    doubt_gold, lesson = staticmethod(doubt_gold), staticmethod(lesson)
    flags = {"false_equation": doubt_working, "lucky_answer": _luck}

    def __init__(self, task: Task, limits: VerifySettings, journal: Journal | None) -> None:
        super().__init__(task, limits, journal)
        self._algebra = Pool(self.version, limits, journal)

    def read_gold(self, value: Any) -> tuple[str, dict[str, Any]] | None:
        return None

    def judge(self, problem: Problem, episode: Episode) -> Ruling:
        """Find the final answer, and compare it exactly if that will do, or else by algebra."""
        gold = problem.answer
        if (options := options_in(problem.question)) and not gold_fault(gold):
            ruling = self._judge_choice(problem, options, episode.words)
            if ruling is not None:
                return ruling
        found = commitment(episode.words, gold)
        if found is None:
            return Ruling(Verdict.NO_ANSWER)
        answer = found.answer[:MAX_ANSWER_CHARS]
        if gold_fault(gold):
            return Ruling(Verdict.UNDECIDED, answer)
        same, by = self._compare(gold, found.answer)
        if same and not found.sure:
            same = None
        if same is False and any(self._compare(gold, rival)[0] for rival in found.rivals):
            same = None
        return Ruling(_VERDICTS[same], answer, by)

    def picks_letter(self, reply: str) -> bool:
        found = commitment(reply, "A")
        return found is not None and is_option(found.answer)

    def equal(self, gold: str, answer: str) -> bool | None:
        return None if gold_fault(gold) else self._compare(gold, answer)[0]

    def slips(
        self, problem: Problem, solution: str, rng: random.Random
    ) -> Iterator[tuple[tuple[str, ...], Finding]]:
        lines = spelled_out(solution) if solution == problem.reference else solution
        for steps, step, equation in slipped(problem.question, split_steps(lines), rng):
            yield steps, arithmetic.slip_finding(step, equation, 1.0)

    def slip_in(self, question: str, steps: Sequence[str]) -> Finding | None:
        slip = read_working(question, steps).slip
        return arithmetic.slip_finding(*slip, UNMEASURED) if slip else None

    def close(self) -> None:
        self._algebra.close()

    def _judge_choice(self, problem: Problem, options: dict[str, str], words: str) -> Ruling | None:
        ways = set()

        def compare(option: str, answer: str) -> bool | None:
            same, by = self._compare(option, answer)
            ways.add(by)
            return same

        judged = Choice(problem.question, options, compare).judge(problem.answer, words)
        if judged is None:
            return None
        found, same = judged
        verdict = _VERDICTS[None if same and not found.sure else same]
        return Ruling(verdict, found.answer[:MAX_ANSWER_CHARS], max(ways, default="exact"))

    def _compare(self, gold: str, answer: str) -> tuple[bool | None, str]:
        same = same_exactly(gold, answer)
        if same is Open.NEEDS_ALGEBRA:
            return self._algebra.same(gold, answer), "symbolic"
        return same, "exact"


class PerhapsMathematics(Mathematics):
    """For a recipe that has a verifier of its own and names no kind. It may be about anything."""

    needs_working = False

    def read_gold(self, value: Any) -> tuple[str, dict[str, Any]] | None:
        is_several = isinstance(value, list) and len(value) > 1
        if is_several or isinstance(value, dict):
            return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str), {}
        return None

    def gold_fault(self, gold: str) -> str | None:
        return None if gold.startswith(("{", "[")) else gold_fault(gold)

    def of(self, problem: Problem, response: str = "") -> TaskKind:
        """In a program, 6^3 is 5. A task that has tools solves mathematics with programs."""
        text = problem.question if self.task.tools else problem.question + response
        if _NOT_A_VALUE.match(problem.answer) or _PROGRAMMING.search(text):
            return TaskKind(self.task, self.limits, self.journal)
        return self
