"""Diagnose: find and name the first error of each wrong attempt."""

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.storage.draft import Row
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.table import load
from corrigo.synth.diagnosis.cascade import diagnose
from corrigo.synth.diagnosis.case import Case
from corrigo.synth.kit import Kit

_WRONG = """
SELECT attempts.*, attempts.id AS subject_id, question, scope.answer AS gold, reference
FROM attempts JOIN scope ON scope.id = attempts.problem_id
WHERE verdict = 'wrong' AND purpose = 'plain'
"""


def run(build: Build) -> None:
    assert build.recipe.diagnose is not None
    derive(
        build,
        Derivation(
            stage="diagnose",
            subjects=_WRONG,
            work=_diagnose,
            settings=build.recipe.diagnose.model_dump(),
            inputs="gold, reference",
            owns={"diagnoses": "attempt_id"},
        ),
    )


async def _diagnose(kit: Kit, recipe: Recipe, row: Row) -> list[object]:
    case = Case(
        attempt=load(Attempt, row),
        question=row["question"],
        gold=row["gold"],
        reference=row["reference"],
    )
    diagnosis = await diagnose(kit, case)
    return [diagnosis] if diagnosis else []
