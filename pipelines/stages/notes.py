"""Notes: draw lessons from the commonest mistakes, and keep those that win a trial."""

import asyncio
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from corrigo.pipelines.build import Build
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.note_bank import open_bank
from corrigo.pipelines.stages.note_evidence import (
    groups_of_mistakes,
    judging_problems,
    validation_problems,
)
from corrigo.storage.errors import UserError
from corrigo.storage.ids import digest
from corrigo.storage.records.accounts import Done, Failure
from corrigo.storage.records.notes import Note, Status
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import load
from corrigo.synth.engines.protocol import BudgetSpent, RequestFailed
from corrigo.synth.generation import GenerateSettings, sampling_key
from corrigo.synth.kit import Kit
from corrigo.synth.notes.bank import Bank
from corrigo.synth.notes.distilling import Group, distil
from corrigo.synth.notes.trial import consider

_EVIDENCE = (
    "SELECT count(*) || ' ' || coalesce(bit_xor(md5_number_lower(attempt_id)), 0) FROM diagnoses"
)


def check(recipe: Recipe) -> None:
    if recipe.policy is None:
        raise UserError("`notes` are tried on a model. Add `policy: {engine: ..., model: ...}`.")
    if recipe.diagnose is None:
        raise UserError("`notes` are drawn from diagnoses. Add `diagnose: {}` to the recipe.")


def run(build: Build) -> None:
    recipe, draft = build.recipe, build.draft
    assert recipe.notes is not None
    generate = recipe.generate or GenerateSettings()
    sampling = sampling_key(build.models.identities["policy"], recipe.task, generate.sampling())
    basis = digest(
        recipe.notes.model_dump(exclude={"share", "samples"}),
        [sampling, build.models.fingerprint("teacher"), build.prompts.sources("notes_")],
        draft.value(_EVIDENCE),
    )
    if draft.value("SELECT basis FROM ledger WHERE stage = 'notes'") == basis:
        return
    validation = validation_problems(build)
    judges = judging_problems(build, validation)
    if not judges:
        build.progress.warn("notes: there are too few problems to try a note on.")
        return
    groups = groups_of_mistakes(build, [*validation, *(p.id for p in judges)], sampling)
    for table in ("ledger", "failures"):
        draft.remove(table, "stage = 'notes'")
    changed: dict[str, Note] = {}
    build.progress.start("notes", None, build.models.generated_tokens)
    try:
        build.loop.run(_try_notes(build, list(groups), judges, generate.samples, changed))
        draft.add([Done(stage="notes", subject_id="bank", problem_id=None, basis=basis)])
    except BudgetSpent as error:
        build.stopped = str(error)
    except RequestFailed as error:
        draft.add([Failure(stage="notes", subject_id="bank", problem_id=None, cause=str(error))])
    finally:
        build.progress.finish()
    draft.add(changed.values())
    if changed:
        accepted = draft.value("SELECT count(*) FROM bank")
        build.progress.note(f"notes: the bank holds {accepted:,}. See the table `notes` for why.")


async def _try_notes(
    build: Build,
    groups: Iterable[Group],
    judges: Sequence[Problem],
    samples: int,
    changed: dict[str, Note],
) -> None:
    """One after another, since each is judged against the bank that the last one left."""
    assert build.recipe.policy is not None
    bank = open_bank(build.recipe, build.draft)
    async with build.kit("notes") as kit:
        bank, drafts = await _draft_notes(build, kit, bank, groups)
        new = [note for note, repeated in drafts if not repeated]
        # Small trials leave the engine half idle. Most notes lose and leave the bank as it is, so
        # those that fit beside the first are sampled with it, and then found in the journal.
        beside = new[: build.recipe.policy.concurrency // (len(judges) * samples)]
        if len(beside) > 1:
            await _sample_ahead(kit, bank, beside, judges, samples)
        for note, repeated in drafts:
            if not repeated or bank.twin_of(note):
                bank, rows = await consider(kit, bank, note, judges, samples)
                changed.update((row.id, row) for row in rows)
                build.progress.advance()


async def _draft_notes(
    build: Build, kit: Kit, bank: Bank, groups: Iterable[Group]
) -> tuple[Bank, list[tuple[Note, bool]]]:
    """The bank with the notes' questions, and each note with whether its advice is a repeat."""
    held = [load(Note, row) for row in build.draft.rows("FROM notes")]
    tried = {json.loads(note.evidence).get("group") for note in held}
    advised = {_advice(note) for note in held}
    drafts, questions, room = [], dict(bank.questions), bank.settings.proposals
    for group in (group for group in groups if group.key not in tried):
        if not room:
            break
        note = await distil(kit, group)
        repeated = _advice(note) in advised or bank.twin_of(note) is not None
        drafts.append((note, repeated))
        advised.add(_advice(note))
        questions |= {case.problem.id: case.problem.question for case in group.cases}
        room -= not repeated and note.status is not Status.REFUSED
    return replace(bank, questions=questions), drafts


async def _sample_ahead(
    kit: Kit, bank: Bank, notes: Sequence[Note], judges: Sequence[Problem], samples: int
) -> None:
    trials = (consider(kit, bank, note, judges, samples) for note in notes)
    for result in await asyncio.gather(*trials, return_exceptions=True):
        # These two come up again in the trial that they belong to.
        if isinstance(result, BaseException) and not isinstance(
            result, BudgetSpent | RequestFailed
        ):
            raise result


def _advice(note: Note) -> tuple[str, str, object]:
    """Words that have lost on one model get no second trial there, which they could win by luck."""
    return note.trigger, note.action, json.loads(note.evidence).get("policy")
