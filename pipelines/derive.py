"""Run a method over the rows that it has not yet done, and replace what is out of date.

The `ledger` holds a basis for each subject that a stage has finished: a hash of the settings and
inputs behind the result. A subject is done again when its basis changes, and its rows go when it
stops being a subject. Problems that the recipe does not name are left as they are.
"""

import asyncio
import gc
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from time import monotonic

import pyarrow as pa

from corrigo.pipelines.build import Build
from corrigo.pipelines.recipe import Recipe
from corrigo.storage.draft import Draft, Parameters, Row
from corrigo.storage.history.manifest import Shards
from corrigo.storage.history.shards import ShardWriter
from corrigo.storage.ids import digest
from corrigo.storage.records.accounts import Done, Failure
from corrigo.storage.sql import literal
from corrigo.synth.engines.protocol import BudgetSpent, RequestFailed
from corrigo.synth.kit import Kit

Work = Callable[[Kit, Recipe, Row], Awaitable[Iterable[object]]]
# In one round of the event loop. A whole window of work by rule would keep replies waiting.
STARTS_AT_ONCE = 4


@dataclass(frozen=True, kw_only=True)
class Derivation:
    stage: str
    subjects: str
    """A query with a row for each subject: `subject_id`, `problem_id`, and what `work` needs."""
    parameters: Parameters = field(default_factory=dict)
    work: Work
    """Gives one subject's records, for any tables. It is a module-level function, so that another
    process can run it. If it raises `RequestFailed`, or gives one beside its records, the failure
    is stored and the next build does the subject again."""
    settings: object = None
    """JSON-like values that decide the result. With None there is no ledger, and `subjects` itself
    must leave out what is done."""
    inputs: str = "NULL"
    """SQL over the subject's columns, for the values besides `settings` that decide the result."""
    owns: Mapping[str, str] = field(default_factory=dict)
    """For each table that `work` writes, SQL that gives a row's subject, or null if not its own."""
    in_parts: bool = False
    """Whether each subject comes from one problem's attempts, so that `subjects` can be run over
    a few problems at a time."""

    def drafts(self, draft: Draft) -> Iterator[Draft]:
        """What to run `subjects` over."""
        return draft.in_parts() if self.in_parts else iter([draft])


@dataclass
class Underway:
    """How far a derivation has come."""

    writer: ShardWriter
    problems: dict[str, str] = field(default_factory=dict)
    """The problem of each subject in flight."""
    all_started_at: float | None = None


def derive(build: Build, derivation: Derivation) -> None:
    draft, stage = build.draft, literal(derivation.stage)
    pending, total = derivation.subjects, None
    if derivation.settings is not None:
        pending, total = _forget_outdated(build, derivation)
    draft.remove("failures", f"stage = {stage}")
    count, parts = f"SELECT count(*) FROM ({pending})", list(derivation.drafts(draft))
    if total is None:
        total = sum(part.value(count, **derivation.parameters) for part in parts)
    if not total:
        return
    if build.spread:
        draft.merge(build.spread(derivation, pending, total))
        return
    build.progress.start(derivation.stage, total, build.models.generated_tokens)
    try:
        subjects = (row for part in parts for row in part.rows(pending, **derivation.parameters))
        underway = Underway(draft.writer())
        meanwhile = build.while_waiting and partial(build.while_waiting, underway)
        with collecting_seldom():
            work = work_through(build, derivation, subjects, underway)
            draft.merge(build.loop.run(work, meanwhile))
    finally:
        build.progress.finish()


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """By default the collector spends a third of the time walking the calls in flight."""
    young, *older = gc.get_threshold()
    gc.set_threshold(young and max(young, 50_000), *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)


async def work_through(
    build: Build, derivation: Derivation, subjects: Iterator[Row], underway: Underway | None = None
) -> Shards:
    """Keep a rolling window of subjects in flight, and write their records to shards."""
    state, starting = underway or Underway(build.draft.writer()), asyncio.Semaphore(STARTS_AT_ONCE)

    async def take_turns(kit: Kit) -> None:
        for subject in subjects:
            state.problems[key := subject["subject_id"]] = subject["problem_id"]
            begun = (
                build.started.pop(work_key(derivation, subject), None) if build.started else None
            )
            async with starting:
                await asyncio.sleep(0)
            state.writer.add(await (begun or records_for(build, derivation, kit, subject)))
            state.problems.pop(key, None)
            build.progress.advance()
        state.all_started_at = state.all_started_at or monotonic()

    async with build.kit(derivation.stage) as kit:
        workers = [asyncio.create_task(take_turns(kit)) for _ in range(build.models.window)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
    return state.writer.finish()


def work_key(derivation: Derivation, subject: Row) -> tuple[str, int]:
    """A subject's row has all that its work is given, and the basis of its settings."""
    return f"{derivation.stage} {subject['subject_id']}", hash(repr(subject))


async def records_for(build: Build, derivation: Derivation, kit: Kit, subject: Row) -> list[object]:
    try:
        results = list(await derivation.work(kit, build.recipe, subject))
    except (RequestFailed, BudgetSpent) as raised:
        results = [raised]
    keys = {
        "stage": derivation.stage,
        "subject_id": subject["subject_id"],
        "problem_id": subject["problem_id"],
    }
    records = [result for result in results if not isinstance(result, BaseException)]
    errors = [result for result in results if isinstance(result, BaseException)]
    for error in errors:
        if isinstance(error, BudgetSpent):
            build.stopped = str(error)
        elif isinstance(error, RequestFailed):
            records.append(Failure(**keys, cause=str(error)))
        else:
            raise error
    if derivation.settings is not None:
        # Unfinished work has a basis that nothing matches, so the next build clears and redoes it.
        records.append(Done(**keys, basis="" if errors else subject["basis"]))
    return records


def _forget_outdated(build: Build, derivation: Derivation) -> tuple[str, int | None]:
    """Remove the rows whose basis no longer holds.

    Gives a query for the subjects left to do, and their number if no removal can have changed it.
    """
    draft, stage = build.draft, literal(derivation.stage)
    settings = literal(digest(derivation.settings))
    subjects = derivation.subjects
    basis = f"left(md5(json_array({settings}, {derivation.inputs})), 16) AS basis"
    done = f"SELECT * FROM ledger WHERE stage = {stage}"
    bases = f"SELECT subject_id, {basis} FROM ({subjects})"
    parts = derivation.drafts(draft)
    fresh = pa.concat_tables(part.arrow(bases, **derivation.parameters) for part in parts)
    unsettled = draft.arrow(
        f"""
        SELECT subject_id, done.subject_id IS NOT NULL AS is_outdated FROM ({done}) AS done
        FULL JOIN fresh USING (subject_id)
        WHERE done.subject_id IS NULL OR coalesce(
            done.basis <> fresh.basis,
            problem_id IN (SELECT problem_id FROM ledger WHERE stage = 'import')
        )
        """,
        fresh=fresh,
    )
    outdated = unsettled.filter(unsettled["is_outdated"]).select(["subject_id"])
    if outdated.num_rows:
        owned = {**derivation.owns, "ledger": f"CASE WHEN stage = {stage} THEN subject_id END"}
        for table, subject in owned.items():
            draft.remove(table, f"({subject}) IN (FROM outdated)", outdated=outdated)
    # In a large corpus few subjects are left, so they are found first and hashed after.
    left = f"SELECT *, {basis} FROM (FROM ({subjects}) ANTI JOIN ({done}) USING (subject_id))"
    return left, None if outdated.num_rows else unsettled.num_rows
