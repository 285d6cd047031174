"""Keep the engine full at the end of a stage, by starting later stages on the finished problems.

Those problems' rows are copied to a scratch draft, and the later stages run on that. Each subject
that they start is kept in `Build.started`. When the real stage comes to the very same subject, it
takes that work over. So every row is still written by its own stage, and nothing is done twice.
"""

import asyncio
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from time import monotonic

import pyarrow as pa

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import STARTS_AT_ONCE, Derivation, Underway, records_for, work_key
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.storage import sql
from corrigo.storage.draft import Draft, Row
from corrigo.storage.history.manifest import Shards
from corrigo.storage.history.shards import BATCH_ROWS
from corrigo.storage.records import TABLES
from corrigo.storage.records.accounts import Failure
from corrigo.storage.stores.store import open_store
from corrigo.synth.engines.budget import Budget
from corrigo.synth.kit import Kit

# What these stages ask about a problem depends on no other problem. Each of the first reads what
# the one before it wrote. The second read that too, but not what each other or the notes write.
_IN_TURN = ("generate", "adjudicate", "diagnose")
_SIDE_BY_SIDE = ("correct", "reformulate")

# Looking ahead takes about a second of queries. A stage that ends sooner is not worth it, and
# problems that trickle in are gathered up, so that it takes a small share of the time.
_PATIENCE, _REST_FACTOR = 1.0, 10
# Work by rule is over within this many seconds. Work that waits for a model is not waited for.
_MOMENT = 0.05
# Results are held in memory, so however long one call takes, only so many windows go ahead.
_MOST_WINDOWS = 4

_FINISHED = """
SELECT id FROM scope
WHERE id NOT IN (FROM passed) AND NOT EXISTS (FROM failures WHERE problem_id = scope.id)
ORDER BY source, line, id LIMIT $size
"""

_Run = Callable[[Build], None]
_Work = asyncio.Task[list[object]]


@dataclass(frozen=True)
class _Moment:
    """How far the running stage and the work ahead of it had come."""

    shards: Shards
    unwritten: Mapping[str, pa.Table]
    busy: frozenset[str]
    """The problems that the next stage would have to wait for."""


class Ahead:
    """`stages` gives each stage's work that goes problem by problem, in the order of the build."""

    def __init__(self, build: Build, stages: Mapping[str, _Run]) -> None:
        self._build = build
        self._stages = {n: run for n, run in stages.items() if n in (*_IN_TURN, *_SIDE_BY_SIDE)}
        self._next_look, self._windows_left = 0.0, 0.0
        self._passed: set[str] = set()
        """The problems that have gone as far as they can."""
        # Only the event loop changes what follows.
        self._open = AsyncExitStack()
        self._kits: dict[str, Kit] = {}
        self._running: dict[_Work, str | None] = {}
        """Each with its problem, if a later stage needs the result."""
        self._has_raised = False

    @contextmanager
    def during(self, stage: str) -> Iterator[None]:
        build, plan = self._build, self._plan(stage)
        self._windows_left = _MOST_WINDOWS
        build.while_waiting = partial(self._consider, stage, plan) if plan else None
        try:
            yield
        except BaseException as error:
            self._end(error)
            raise
        else:
            if stage == next(reversed(self._stages), None):
                self._end(None)
        finally:
            build.while_waiting = None

    def close(self) -> None:
        """For a build that is stopped between two stages."""
        self._end(asyncio.CancelledError())

    def _plan(self, stage: str) -> list[str]:
        """The stages to run ahead while this one waits. It may itself have steps to come."""
        recipe, names = self._build.recipe, list(self._stages)
        # Under a budget, the order of the calls decides which are made.
        if stage not in names or recipe.budget != Budget() or self._build.models.take_turns:
            return []
        later = names[names.index(stage) + 1 :]
        if stage in _SIDE_BY_SIDE:
            return later
        if not _diagnoses_each_alone(recipe):
            later = []
        has_rounds = stage == "generate" and recipe.generate and recipe.generate.adaptive
        return [stage, *later] if later or has_rounds else []

    def _consider(self, stage: str, plan: Sequence[str], underway: Underway) -> None:
        build, began = self._build, monotonic()
        window = build.models.window
        if (
            underway.all_started_at is None
            or began < max(underway.all_started_at + _PATIENCE, self._next_look)
            or len(underway.problems) + len(self._running) > 0.75 * window
            or self._windows_left <= 0
            or self._has_raised
        ):
            return
        if not (moment := build.loop.run(self._moment(stage, underway))):
            return
        passed = pa.table({"id": pa.array([*self._passed, *moment.busy], pa.string())})
        problems = build.draft.arrow(_FINISHED, passed=passed, size=window)
        if problems.num_rows:
            before = len(self._passed)
            self._look(plan, problems, moment)
            self._windows_left -= (len(self._passed) - before) / window
        if problems.num_rows < window:
            self._next_look = monotonic() + _REST_FACTOR * (monotonic() - began)

    async def _moment(self, stage: str, underway: Underway) -> _Moment | None:
        """None unless the stage is waiting for a model."""
        if not (underway.problems and self._build.models.is_asking):
            return None
        await self._kit(stage)  # From here on, the engines stay open when the stage ends.
        busy = {problem for problem in self._running.values() if problem}
        busy.update(underway.problems.values() if stage in _IN_TURN else ())
        return _Moment(*underway.writer.so_far(), frozenset(busy))

    def _look(self, plan: Sequence[str], problems: pa.Table, moment: _Moment) -> None:
        with tempfile.TemporaryDirectory(prefix="corrigo-ahead-") as folder:
            draft = Draft(open_store(folder), None)
            _copy(self._build.draft, moment, problems, draft)
            failed = {row["problem_id"] for row in draft.rows("SELECT problem_id FROM failures")}
            waiting: set[str] = set()
            for name in plan:
                start = partial(self._start, draft, name in _IN_TURN, waiting, failed)
                scratch = replace(self._build, draft=draft, progress=Progress(), inputs=[])
                self._stages[name](replace(scratch, spread=start))
        self._passed.update(set(problems["id"].to_pylist()) - waiting)

    def _start(
        self,
        draft: Draft,
        is_needed: bool,
        waiting: set[str],
        failed: set[str],
        derivation: Derivation,
        pending: str,
        _total: int,
    ) -> Shards:
        """Stands in for a stage's workers. A problem whose rows it cannot give goes no further."""
        parts = derivation.drafts(draft)
        rows = chain.from_iterable(part.rows(pending, **derivation.parameters) for part in parts)
        left_out = waiting | failed
        subjects = [row for row in rows if row["problem_id"] not in left_out]
        works = self._build.loop.run(self._begin(derivation, subjects, is_needed))
        writer = draft.writer()
        for subject, work in zip(subjects, works, strict=True) if is_needed else ():
            if not work.done():
                waiting.add(subject["problem_id"])
            elif _has_raised(work) or any(isinstance(r, Failure) for r in work.result()):
                failed.add(subject["problem_id"])
            else:
                writer.add(work.result())
        return writer.finish()

    async def _begin(
        self, derivation: Derivation, subjects: Sequence[Row], is_needed: bool
    ) -> list[_Work]:
        build, kit, works = self._build, await self._kit(derivation.stage), []
        for number, subject in enumerate(subjects):
            if (key := work_key(derivation, subject)) not in build.started:
                work = asyncio.create_task(records_for(build, derivation, kit, subject))
                build.started[key] = work
                self._running[work] = subject["problem_id"] if is_needed else None
                work.add_done_callback(self._ended)
            works.append(build.started[key])
            if number % STARTS_AT_ONCE == 0:
                await asyncio.sleep(0)
        if works and is_needed:
            await asyncio.wait(works, timeout=_MOMENT)
        return works

    async def _kit(self, stage: str) -> Kit:
        if stage not in self._kits:
            self._kits[stage] = await self._open.enter_async_context(self._build.kit(stage))
        return self._kits[stage]

    def _ended(self, work: _Work) -> None:
        del self._running[work]
        # The error is raised when its stage comes to it. Until then, no more is paid for.
        self._has_raised |= _has_raised(work)

    def _end(self, error: BaseException | None) -> None:
        async def end() -> None:
            for work in (works := list(self._running)):
                work.cancel()
            await asyncio.gather(*works, return_exceptions=True)
            self._build.started.clear()
            self._kits, self._passed, self._has_raised = {}, set(), False
            await self._open.__aexit__(type(error) if error else None, error, None)

        if self._kits:
            self._build.loop.run(end())


def _has_raised(work: _Work) -> bool:
    return work.cancelled() or work.exception() is not None


def _diagnoses_each_alone(recipe: Recipe) -> bool:
    """Calibration and written mistakes draw on all problems, and a reward model needs the GPU."""
    settings = recipe.diagnose
    return settings is None or not (
        settings.calibrate or (settings.inject and settings.inject.written) or settings.prm
    )


def _copy(source: Draft, moment: _Moment, problems: pa.Table, scratch: Draft) -> None:
    """The problems' rows, with those that the running stage has made so far."""
    for name, table in TABLES.items():
        column = "id" if name == "problems" else "problem_id"
        if all(one.name != column for one in table.columns):
            continue
        layers = [
            sql.scan(source.store, table, shards)
            for shards in (source.shards.get(name), moment.shards.get(name))
            if shards
        ]
        for layer in [*layers, *["FROM unwritten"] * (name in moment.unwritten)]:
            tables = {"chosen": problems, "unwritten": moment.unwritten.get(name)}
            query = f"FROM ({layer}) WHERE {column} IN (FROM chosen)"
            writer = scratch.writer()
            writer.add_batches(name, source.batches(BATCH_ROWS, query, **tables))
            scratch.merge(writer.finish())
