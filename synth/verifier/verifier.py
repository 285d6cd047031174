"""The verifier: find the final answer, compare it exactly if that will do, and else by algebra."""

import asyncio
import os
from collections.abc import Callable, Generator, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from corrigo.storage.errors import UserError
from corrigo.storage.ids import digest
from corrigo.storage.records.attempts import Verdict
from corrigo.synth import plugins
from corrigo.synth.tasks.maths.answers.commitment import commitment, final_answer
from corrigo.synth.tasks.maths.answers.exact import Open, same_exactly
from corrigo.synth.tasks.maths.answers.golds import gold_fault
from corrigo.synth.tasks.maths.answers.notation import MAX_ANSWER_CHARS
from corrigo.synth.verifier.pool import Pool
from corrigo.synth.verifier.settings import VerifySettings

if TYPE_CHECKING:
    from corrigo.storage.journal import Journal

VERSION = 2
"""Raise this with any change that can alter a verdict. Corpora are then verified again."""

_SLOW_SECONDS = 0.25
_CACHE_ENTRIES = 100_000
_VERDICTS = {True: Verdict.CORRECT, False: Verdict.WRONG, None: Verdict.UNDECIDED}
_RESULTS: dict[Any, Verdict] = {**_VERDICTS, **{verdict.value: verdict for verdict in Verdict}}

_T = TypeVar("_T")
_Steps = Generator[tuple[str, str], bool | None, _T]
"""A judgement in progress. It yields each pair that needs algebra, and is sent the outcome."""


@dataclass(frozen=True, slots=True)
class Ruling:
    verdict: Verdict
    answer: str | None
    """The final answer, as the response wrote it."""
    by: str | None
    """What settled it: exact, symbolic or custom. None if nothing was compared."""


class Verifier:
    """Safe to share between threads. `name` is `math`, or a user's `module:function`."""

    def __init__(
        self,
        name: str = "math",
        settings: VerifySettings | None = None,
        journal: "Journal | None" = None,
    ) -> None:
        if name != "math" and ":" not in name:
            raise UserError(
                f"task.verifier: there is no verifier `{name}`. "
                "Write `math`, or your own as `module:function`."
            )
        self._source = name
        self._custom = None if name == "math" else plugins.load_function(name)
        self.name = f"math@{VERSION}" if name == "math" else plugins.function_version(name)
        self._settings = settings or VerifySettings()
        self._journal = journal
        self._pool = Pool(self._settings)
        self._cache: dict[tuple[str, str], bool | None] = {}
        self._threads: dict[int, ThreadPoolExecutor] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy for another process has workers of its own, and no journal."""
        return Verifier, (self._source, self._settings)

    def check(self, gold: str, response: str) -> Ruling:
        """Judge a whole response."""
        if self._custom:
            return self._ask_custom(self._custom, gold, response)
        return self._drive(_judge(gold, response))

    async def acheck(self, gold: str, response: str) -> Ruling:
        if self._custom:
            return await self._in_thread(self.check, gold, response)
        return await self._adrive(_judge(gold, response))

    def equal(self, gold: str, answer: str) -> bool | None:
        """Whether a bare answer equals the gold, or None if that cannot be settled."""
        if self._custom:
            return _as_outcome(self.check(gold, rf"\boxed{{{answer}}}"))
        return None if gold_fault(gold) else self._drive(_compare(gold, answer))[0]

    async def aequal(self, gold: str, answer: str) -> bool | None:
        if self._custom:
            return await self._in_thread(self.equal, gold, answer)
        return None if gold_fault(gold) else (await self._adrive(_compare(gold, answer)))[0]

    def close(self) -> None:
        """Stop the workers. Further use starts new ones."""
        if threads := self._threads.pop(os.getpid(), None):
            threads.shutdown(wait=False, cancel_futures=True)
        self._pool.close()

    def _drive(self, steps: _Steps[_T]) -> _T:
        try:
            pair = next(steps)
            while True:
                pair = steps.send(self._by_algebra(*pair))
        except StopIteration as done:
            result: _T = done.value
            return result

    async def _adrive(self, steps: _Steps[_T]) -> _T:
        try:
            pair = next(steps)
            while True:
                pair = steps.send(await self._in_thread(self._by_algebra, *pair))
        except StopIteration as done:
            result: _T = done.value
            return result

    async def _in_thread(self, function: Callable[[str, str], _T], gold: str, text: str) -> _T:
        # Threads of its own: calls that wait for a worker would crowd out the loop's default ones.
        # They are kept by process, since a fork has none of its parent's.
        threads = self._threads.get(os.getpid()) or self._threads.setdefault(
            os.getpid(), ThreadPoolExecutor(self._pool.size, "verifier")
        )
        return await asyncio.get_running_loop().run_in_executor(threads, function, gold, text)

    def _by_algebra(self, gold: str, answer: str) -> bool | None:
        try:
            return self._cache[gold, answer]
        except KeyError:
            pass
        key = digest("verdict", self.name, gold, answer)
        seconds, memory = self._settings.seconds, self._settings.memory_mb
        for entry in self._journal.get(key) if self._journal else ():
            # An overrun stands until a limit is raised.
            if not entry["overran"] or (seconds <= entry["seconds"] and memory <= entry["memory"]):
                same: bool | None = entry["same"]
                break
        else:
            outcome = self._pool.compare(gold, answer)
            same = outcome.same
            slow = outcome.seconds > min(_SLOW_SECONDS, seconds / 4)
            if self._journal and (outcome.overran or slow):
                limits = {"seconds": seconds, "memory": memory}
                self._journal.put(key, {"same": same, "overran": outcome.overran, **limits})
        if len(self._cache) >= _CACHE_ENTRIES:
            self._cache.clear()
        self._cache[gold, answer] = same
        return same

    def _ask_custom(self, function: Callable[..., Any], gold: str, response: str) -> Ruling:
        answer = final_answer(response)
        if not gold.strip():
            return Ruling(Verdict.UNDECIDED, answer, None)
        try:
            result = function(gold, response)
        except Exception as error:
            raise UserError(
                f"The verifier `{self._source}` failed on the gold {gold[:80]!r}: "
                f"{type(error).__name__}: {error}. It is called as function(gold, response); "
                "have it return None where it cannot decide."
            ) from error
        # By hash, NumPy's booleans and rewards of exactly 0 or 1 are as good as a bool.
        if isinstance(result, Hashable) and result in _RESULTS:
            return Ruling(_RESULTS[result], answer, "custom")
        raise UserError(
            f"The verifier `{self._source}` returned {result!r:.80}. "
            f"It must return True, False, None or one of: {', '.join(Verdict)}."
        )


def _judge(gold: str, response: str) -> _Steps[Ruling]:
    found = commitment(response, gold)
    if found is None:
        return Ruling(Verdict.NO_ANSWER, None, None)
    answer = found.answer[:MAX_ANSWER_CHARS]
    if gold_fault(gold):
        return Ruling(Verdict.UNDECIDED, answer, None)
    same, by = yield from _compare(gold, found.answer)
    if same and not found.sure:
        same = None
    for rival in found.rivals if same is False else ():
        if (yield from _compare(gold, rival))[0]:
            return Ruling(Verdict.UNDECIDED, answer, by)
    return Ruling(_VERDICTS[same], answer, by)


def _compare(gold: str, answer: str) -> _Steps[tuple[bool | None, str]]:
    same = same_exactly(gold, answer)
    if same is Open.NEEDS_ALGEBRA:
        return (yield gold, answer), "symbolic"
    return same, "exact"


def _as_outcome(ruling: Ruling) -> bool | None:
    return {Verdict.CORRECT: True, Verdict.WRONG: False}.get(ruling.verdict)
