"""Give each wrong attempt its diagnosis."""

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.diagnosing.subjects import REVISION, TABLES, siblings
from corrigo.storage.draft import Row
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.table import load
from corrigo.synth.diagnosis.cascade import diagnose
from corrigo.synth.diagnosis.locator import WrongAttempt
from corrigo.synth.diagnosis.locators import prm
from corrigo.synth.generation import GenerateSettings
from corrigo.synth.kit import Kit
from corrigo.synth.plugins import function_version

_WRONG = f"""{TABLES}
SELECT tried.*, tried.id AS subject_id, question, scope.answer AS gold, reference, siblings
FROM tried
JOIN scope ON scope.id = tried.problem_id
LEFT JOIN ({siblings("reference IS NULL")}) AS siblings USING (problem_id)
WHERE verdict = 'wrong'
"""


def locate_errors(build: Build) -> None:
    try:
        derive(
            build,
            Derivation(
                stage="diagnose",
                subjects=_WRONG,
                work=_diagnose,
                settings=locators_basis(build),
                inputs="gold, reference, siblings, answer, steps",
                in_parts=True,
                owns={"diagnoses": "attempt_id", "error_members": "attempt_id"},
            ),
        )
    finally:
        prm.release()


def locators_basis(build: Build) -> object:
    """Only what the chosen locators depend on: a new policy leaves `arithmetic` rows alone."""
    recipe, settings = build.recipe, build.recipe.diagnose
    assert settings is not None
    sampling = (recipe.generate or GenerateSettings()).model_dump(exclude={"samples"})
    policy, teacher = (build.models.fingerprint(role) for role in ("policy", "teacher"))
    needs: dict[str, object] = {
        "rollout": [policy, sampling, settings.rollouts, recipe.task.thinking, build.verifier.name],
        "judge": [teacher, sampling["seed"], settings.votes, build.prompts.sources("diagnose_j")],
        "prm": settings.prm and prm.fingerprint(settings.prm),
    }
    if recipe.task.tools:
        needs["rollout"] = [needs["rollout"], recipe.task.tools.identity()]
    locators = [
        [function_version(name), policy, teacher] if ":" in name else [name, needs.get(name)]
        for name in settings.locate
    ]
    return [REVISION, settings.confidence, locators]


async def _diagnose(kit: Kit, recipe: Recipe, row: Row) -> list[object]:
    assert recipe.diagnose is not None
    case = WrongAttempt(
        attempt=load(Attempt, row),
        question=row["question"],
        gold=row["gold"],
        reference=row["reference"],
        siblings=tuple(row["siblings"] or ()),
        settings=recipe.diagnose,
    )
    diagnosis = await diagnose(kit, case)
    return [diagnosis] if diagnosis else []
