"""The generator `teacher_tasks`, whose rows the teacher writes before they are imported."""

import asyncio
from dataclasses import replace

from corrigo.pipelines.build import Build
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.importing.inputs import Generated, NamedInput, find_inputs
from corrigo.storage.errors import UserError
from corrigo.storage.readers.rows import BadRow, Row
from corrigo.synth.engines.protocol import BudgetSpent, RequestFailed

GENERATOR = "teacher_tasks"


def check(recipe: Recipe) -> None:
    if any(source.generator == GENERATOR for source in recipe.attempts or ()):
        raise UserError(f"`generator: {GENERATOR}` makes problems. Put it under `problems`.")
    if any(source.generator == GENERATOR for source in recipe.problems or ()) and (
        recipe.teacher is None or recipe.task.kind != "workspace"
    ):
        raise UserError(f"`generator: {GENERATOR}` needs a `teacher`, and `task.kind: workspace`.")


def _count(recipe: Recipe, named: NamedInput) -> int:
    if not isinstance(named.part, Generated) or named.part.generator != GENERATOR:
        return 0
    return min(named.part.count, recipe.limit or named.part.count)


def tasks_to_write(recipe: Recipe) -> int:
    sources = tuple(source for source in recipe.problems or () if source.generator)
    return sum(_count(recipe, named) for named in find_inputs(sources, attempts=False))


def written(build: Build, named: NamedInput) -> NamedInput:
    """The input with its rows. Each build goes through the steps again, from the journal."""
    if not (count := _count(build.recipe, named)):
        return named
    assert isinstance(named.part, Generated)
    if build.dry:
        build.progress.note(f"{named.name}: in a dry run, `file_tasks` stand in for these")
        return replace(named, part=replace(named.part, generator="file_tasks"))
    build.progress.start("synthesise", count, build.models.generated_tokens)
    try:
        rows = build.loop.run(_rows(build, count, named.part.seed))
    finally:
        build.progress.finish()
    if not any(isinstance(row, Row) for row in rows):
        reasons = "".join(f"\n  {row.line}: {row[1]}" for row in rows[:10])
        raise UserError(f"{named.name}: none of the teacher's {count} tasks can be used.{reasons}")
    return replace(named, part=replace(named.part, written=rows))


async def _rows(build: Build, count: int, seed: int) -> tuple[Row | BadRow, ...]:
    from corrigo.synth.tasks.workspace.synthesis.teacher import Unfit, write_task

    window = asyncio.Semaphore(build.models.window)

    async def row(number: int) -> Row | BadRow:
        try:
            async with window:
                return Row(number, await write_task(kit, seed, number))
        except (Unfit, RequestFailed, BudgetSpent) as fault:
            if isinstance(fault, BudgetSpent):
                build.stopped = str(fault)
            return BadRow(number, str(fault), "")
        finally:
            build.progress.advance()

    async with build.kit("synthesise") as kit:
        return tuple(await asyncio.gather(*map(row, range(1, count + 1))))
