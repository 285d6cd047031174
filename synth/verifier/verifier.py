"""The verifier: the one place where a verdict is given, by the task's kind or a user's function."""

import asyncio
import inspect
import os
import re
from collections.abc import Awaitable, Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import Context
from dataclasses import replace
from typing import Any, TypeVar

from corrigo.storage import spans
from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.journal import Journal
from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Segment
from corrigo.synth import plugins
from corrigo.synth.tasks.kind import MAY_WAIT, MustWait, Ruling, TaskKind
from corrigo.synth.tasks.task import Task, VerifySettings
from corrigo.synth.tasks.trace import Episode

ONLY_IN_THOUGHT = "The answer stands only inside the thought."
"""The feedback on such an attempt, whether its answer counts or not."""
_RESULTS: dict[Any, Verdict] = {
    True: Verdict.CORRECT,
    False: Verdict.WRONG,
    None: Verdict.UNDECIDED,
}
_RESULTS |= {verdict.value: verdict for verdict in Verdict}
_COMMITS = re.compile(r"\\boxed|<solution>|####|\banswer\b|\bfinish\[", re.IGNORECASE)
_FRAMING = re.compile(r"```\w*|</?[\w-]+>")
_T = TypeVar("_T")


def open_kind(
    task: Task, limits: VerifySettings | None = None, journal: Journal | None = None
) -> TaskKind:
    kind = task.kind_class()
    if not (isinstance(kind, type) and issubclass(kind, TaskKind)):
        raise UserError(
            f"task.kind: `{task.kind}` is not a subclass of `corrigo.synth.tasks.kind.TaskKind`. "
            "A function of the gold and the response goes under `task.verifier`."
        )
    return kind(task, limits or VerifySettings(), journal)


class Verifier:
    """Safe to share between threads. `name` is a kind, a user's `module:function`, or a task."""

    def __init__(
        self,
        name: str | Task = "math",
        settings: VerifySettings | None = None,
        journal: Journal | None = None,
    ) -> None:
        task = name if isinstance(name, Task) else Task.judged_by(name)
        if task.verifier != "math" and ":" not in task.verifier:
            raise UserError(
                f"task.verifier: there is no verifier `{task.verifier}`. "
                "Write `math`, or your own as `module:function`."
            )
        self.kind = open_kind(task, settings, journal)
        self._source = task.judge_name()
        self._function = None if task.verifier == "math" else plugins.load_function(task.verifier)
        self._is_own = ":" in self._source
        self._is_async = inspect.iscoroutinefunction(self._function or self.kind.judge)
        self.name = plugins.function_version(self._source) if self._is_own else self.kind.version
        self.name += "+thought" * self.kind.limits.answer_in_thought
        scored = self.kind.rewarded or self.kind.partial_credit
        self.name += f">={self.kind.limits.full_reward:g}" * scored
        self._threads: dict[int, ThreadPoolExecutor] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy for another process has workers of its own, and no journal."""
        return Verifier, (self.kind.task, self.kind.limits)

    def check(
        self, gold: str | Problem, response: str, turns: Sequence[Segment] | None = None
    ) -> Ruling:
        """Judge a whole response to a problem, or against a bare gold."""
        return self._rule(_problem(gold), Episode(response, turns))

    async def acheck(
        self, gold: str | Problem, response: str, turns: Sequence[Segment] | None = None
    ) -> Ruling:
        return await self.rule(_problem(gold), Episode(response, turns))

    async def rule(self, problem: Problem, episode: Episode) -> Ruling:
        if episode.truncated:
            return Ruling(Verdict.TRUNCATED)
        if not self._is_async:
            return await self._soon(self._rule, problem, episode)
        with self._naming_failures(problem):
            ruling = self._as_ruling(await self._ask(problem, episode), episode)
        if thought := self._answering_thought(ruling, episode):
            accepted = self.kind.limits.answer_in_thought
            ruling = await self.rule(problem, thought) if accepted else ruling
            return replace(ruling, feedback=ruling.feedback or ONLY_IN_THOUGHT)
        return ruling

    async def verified(self, problem: Problem, attempt: Attempt) -> Attempt:
        """The attempt with its steps and its verdict."""
        cut_off = attempt.finish_reason == "length"
        episode = Episode(attempt.response, attempt.turns, cut_off, meta=attempt.meta)
        ruling = await self.rule(problem, episode)
        return replace(
            attempt,
            steps=attempt.steps or self.kind.steps(episode),
            answer=ruling.answer,
            verdict=ruling.verdict,
            score=ruling.score,
            feedback=ruling.feedback,
            verifier=self.name,
            ruled_by=ruling.by,
        )

    def equal(self, gold: str, answer: str) -> bool | None:
        """Whether a bare answer equals the gold, or None if that cannot be settled."""
        if self._function is None:
            return self.kind.equal(gold, answer)
        verdict = self.check(gold, rf"\boxed{{{answer}}}").verdict
        return {Verdict.CORRECT: True, Verdict.WRONG: False}.get(verdict)

    async def aequal(self, gold: str, answer: str) -> bool | None:
        return await self._soon(self.equal, gold, answer)

    def close(self) -> None:
        """Stop the workers. Further use starts new ones."""
        if threads := self._threads.pop(os.getpid(), None):
            threads.shutdown(wait=False, cancel_futures=True)
        self.kind.close()

    def _rule(self, problem: Problem, episode: Episode) -> Ruling:
        """Only the model's own words earn credit, but an output can cast doubt on blame.

        After a program has printed the gold, small models often go on to explain the program. The
        last number of that explanation is no wrong answer, and must not be diagnosed as one.
        """
        if self._function and self.kind.needs_gold and not problem.answer.strip():
            return Ruling(Verdict.UNDECIDED, self.kind.final_answer(episode.said))
        with self._naming_failures(problem):
            result = self._ask(problem, episode)
            if inspect.isawaitable(result):
                with ThreadPoolExecutor(1) as thread:  # The caller's may be running a loop.
                    result = thread.submit(asyncio.run, _awaited(result)).result()
        ruling = self._as_ruling(result, episode)
        if thought := self._answering_thought(ruling, episode):
            ruling = self._rule(problem, thought) if self.kind.limits.answer_in_thought else ruling
            return replace(ruling, feedback=ruling.feedback or ONLY_IN_THOUGHT)
        if ruling.verdict is Verdict.WRONG and self.kind.short_answers and episode.exchanges[1:]:
            *_, call, closing = episode.exchanges
            if call.calls and not call.failed and not _COMMITS.search(closing.said):
                printed = self.check(problem, _FRAMING.sub("", call.output).strip())
                if printed.verdict is Verdict.CORRECT:
                    return replace(ruling, verdict=Verdict.UNDECIDED)
        return ruling

    def _answering_thought(self, ruling: Ruling, episode: Episode) -> Episode | None:
        """The thought as a reply, if only it gives an answer. Its last number alone is none."""
        if ruling.verdict is not Verdict.NO_ANSWER:
            return None
        parts = [s.text for s in spans.read(episode.words) if s.part is spans.Part.THOUGHT]
        thought = spans.untagged("\n".join(parts))
        is_marked = thought != episode.words and TaskKind.final_answer(self.kind, thought)
        return replace(episode, response=thought, turns=None) if is_marked else None

    def _ask(self, problem: Problem, episode: Episode) -> Any:
        if self._function:
            return self._function(problem.answer, episode.words)
        return self.kind.judge(problem, episode)

    def _as_ruling(self, result: Any, episode: Episode) -> Ruling:
        if isinstance(result, Ruling) and not self._is_own:
            return result
        given = result.verdict if isinstance(result, Ruling) else result
        # By hash, NumPy's booleans and rewards of exactly 0 or 1 are as good as a bool.
        if not isinstance(given, Hashable) or given not in _RESULTS:
            raise UserError(
                f"The verifier `{self._source}` returned {given!r:.80}. It must return True, "
                f"False, None or one of: {', '.join(Verdict)}. For a score, return a `Ruling`."
            )
        ruling = result if isinstance(result, Ruling) else Ruling(_RESULTS[given])
        return Ruling(
            _RESULTS[given],
            self.kind.final_answer(episode.said) if ruling.answer is None else str(ruling.answer),
            ruling.by or "custom",
            None if ruling.score is None else float(ruling.score),
            None if ruling.feedback is None else str(ruling.feedback),
        )

    @contextmanager
    def _naming_failures(self, problem: Problem) -> Iterator[None]:
        """A judge that raises stops the build. It must never pass for a wrong answer."""
        try:
            yield
        except Exception as error:
            if not self._is_own or isinstance(error, CorrigoError | MustWait):
                raise
            call = "function(gold, response)" if self._function else "judge(problem, episode)"
            raise UserError(
                f"The verifier `{self._source}` failed on the gold {problem.answer[:80]!r}: "
                f"{type(error).__name__}: {error}. It is called as {call}; "
                "have it return None where it cannot decide."
            ) from error

    async def _soon(self, function: Callable[..., _T], *arguments: object) -> _T:
        """In the event loop where that takes next to no time, and else in a thread."""
        if self.kind.short_answers and not self._function:
            hurried = Context()
            hurried.run(MAY_WAIT.set, False)
            with suppress(MustWait):
                return hurried.run(function, *arguments)
        # Threads of its own: calls that wait for a worker would crowd out the loop's default ones.
        # They are kept by process, since a fork has none of its parent's.
        threads = self._threads.get(os.getpid()) or self._threads.setdefault(
            os.getpid(), ThreadPoolExecutor(self.kind.limits.size, "verifier")
        )
        return await asyncio.get_running_loop().run_in_executor(threads, function, *arguments)


def _problem(gold: str | Problem) -> Problem:
    return (
        gold if isinstance(gold, Problem) else Problem(id="", question="", answer=gold, source="")
    )


async def _awaited(result: Awaitable[_T]) -> _T:
    return await result
