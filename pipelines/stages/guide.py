"""Guide: try a share of the problems again with their nearest notes in view."""

import asyncio
import json
from dataclasses import asdict, replace

import pyarrow as pa

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.note_bank import open_bank
from corrigo.storage.draft import Row
from corrigo.storage.records.attempts import Attempt, Purpose, Verdict
from corrigo.storage.records.corrections import Correction
from corrigo.storage.records.notes import Note
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import Json, load
from corrigo.synth.generation import GenerateSettings, sample_attempt, sampling_key
from corrigo.synth.kit import Kit
from corrigo.synth.notes.guiding import METHOD, STAGE, guided_prompt, standing_alone

# A smaller share is part of a larger one, so tapering guides no problem for the first time.
_IN_SHARE = """
FROM scope WHERE ('0x' || left(md5('guide' || id), 8))::BIGINT < $share * 2 ^ 32 ORDER BY id
"""
_SUBJECTS = """
SELECT id AS subject_id, id AS problem_id, problem, shown
FROM scope AS problem JOIN guidance USING (id)
WHERE id NOT IN (SELECT subject_id FROM decisions WHERE NOT kept AND stage = 'diagnose')
"""
_OURS = f"CASE WHEN method = '{METHOD}' THEN problem_id END"


def run(build: Build) -> None:
    recipe, draft = build.recipe, build.draft
    assert recipe.notes is not None
    bank = open_bank(recipe, draft)
    rows = draft.rows(_IN_SHARE, share=recipe.notes.share) if bank.notes else ()
    problems = [load(Problem, row) for row in rows]
    shown = {
        problem.id: json.dumps([_bare(note) for note in notes])
        for problem, notes in zip(problems, bank.retrieve(problems), strict=True)
        if notes
    }
    columns = {"id": list(shown), "shown": list(shown.values())}
    sampling = (recipe.generate or GenerateSettings()).sampling()
    derive(
        build,
        Derivation(
            stage=STAGE,
            subjects=_SUBJECTS,
            parameters={
                "guidance": pa.table({k: pa.array(v, "string") for k, v in columns.items()})
            },
            work=_guide,
            settings=[
                sampling_key(build.models.identities["policy"], recipe.task, sampling),
                [sampling.max_tokens, recipe.notes.samples, build.verifier.name],
                build.prompts.sources("notes_guidance"),
            ],
            inputs="problem.answer, shown",
            owns={
                "corrections": _OURS,
                "rejections": _OURS,
                "decisions": f"CASE WHEN stage = '{STAGE}' THEN problem_id END",
            },
        ),
    )


def _bare(note: Note) -> Row:
    """Without its evidence, which can grow and changes no prompt."""
    fields = ("id", "topic", "trigger", "action", "origin", "status")
    return {name: asdict(note)[name] for name in fields} | {"reason": ""}


async def _guide(kit: Kit, recipe: Recipe, row: Row) -> list[object]:
    """The guided attempts, and at most one of them as a correction: the shortest that holds."""
    assert recipe.notes is not None
    problem = load(Problem, row["problem"])
    notes = [Note(**fields) for fields in json.loads(row["shown"])]
    prompt = guided_prompt(kit.prompts, kit.task, problem, notes)
    results = await asyncio.gather(
        *(
            sample_attempt(kit, problem, prompt=prompt, index=index, purpose=Purpose.GUIDED)
            for index in range(recipe.notes.samples)
        ),
        return_exceptions=True,
    )
    meta = Json(json.dumps({"notes": [note.id for note in notes]}))
    attempts = [replace(result, meta=meta) for result in results if isinstance(result, Attempt)]
    records: list[object] = [*attempts, *(r for r in results if isinstance(r, BaseException))]
    for attempt in sorted(attempts, key=lambda attempt: len(attempt.response)):
        if attempt.verdict is Verdict.CORRECT:
            records += (made := await standing_alone(kit, problem, attempt, notes))
            if any(isinstance(record, Correction) for record in made):
                break
    return records
