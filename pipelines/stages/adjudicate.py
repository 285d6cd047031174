"""Adjudicate: let the teacher rule, once, on each attempt that the verifier left unsettled."""

from dataclasses import replace

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.verify import ATTEMPTS_WITH_GOLDS
from corrigo.storage.draft import Row
from corrigo.storage.errors import UserError
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import load
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.kind import IN_PART
from corrigo.synth.verifier.teacher import teacher_verdict

# An unusable gold leaves `ruled_by` null, and no teacher may turn that into credit.
_UNSETTLED = f"""
SELECT attempt.*, problem
FROM ({ATTEMPTS_WITH_GOLDS}) AS attempt JOIN problems AS problem ON problem.id = problem_id
WHERE (verdict = 'undecided' AND ruled_by NOT IN ('teacher', 'override') OR ruled_by = '{IN_PART}')
  AND problem_id IN (SELECT id FROM scope)
"""


def check(recipe: Recipe) -> None:
    if recipe.teacher is None:
        raise UserError(
            "`verify.teacher` needs a model. Add `teacher: {engine: ..., model: ...}`, "
            "or remove `verify.teacher`."
        )


def run(build: Build) -> None:
    derive(build, Derivation(stage="adjudicate", subjects=_UNSETTLED, work=_rule))


async def _rule(kit: Kit, recipe: Recipe, row: Row) -> list[Attempt]:
    attempt = load(Attempt, row)
    if attempt.ruled_by == IN_PART:
        reviewed = await kit.kind.review(kit, load(Problem, row["problem"]), attempt)
        return [replace(reviewed, ruled_by="teacher")]
    verdict = await teacher_verdict(
        kit,
        question=row["question"],
        gold=row["gold"],
        answer=attempt.answer or "",
        response=attempt.response,
    )
    return [replace(attempt, verdict=verdict, ruled_by="teacher")]
