"""Give each wrong attempt its diagnosis."""

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.diagnosing.subjects import REVISION, TABLES, siblings
from corrigo.storage.draft import Row
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import load
from corrigo.synth.diagnosis.cascade import diagnose, locators_for
from corrigo.synth.diagnosis.locator import Locator, WrongAttempt
from corrigo.synth.generation import GenerateSettings
from corrigo.synth.kit import Kit

_WRONG = f"""{TABLES}
SELECT tried.*, tried.id AS subject_id, problem, siblings
FROM tried
JOIN scope AS problem ON problem.id = tried.problem_id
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
                inputs="problem.answer, problem.reference, siblings, answer, steps",
                in_parts=True,
                owns={"diagnoses": "attempt_id", "error_members": "attempt_id"},
            ),
        )
    finally:
        for locator in _locators(build):
            locator.release()


def locators_basis(build: Build) -> object:
    """Only what the chosen locators depend on: a new policy leaves `arithmetic` rows alone."""
    recipe, settings = build.recipe, build.recipe.diagnose
    assert settings is not None
    sampling = (recipe.generate or GenerateSettings()).model_dump(exclude={"samples"})
    policy, teacher = (build.models.fingerprint(role) for role in ("policy", "teacher"))
    tools = recipe.task.tools and recipe.task.tools.identity()
    models = {
        "policy": [policy, sampling, recipe.task.thinking, tools, build.verifier.name],
        "teacher": [teacher, sampling["seed"]],
    }
    locators = [
        [
            one.name,
            one.basis(settings),
            *([policy, teacher] if ":" in one.name else models.get(one.needs or "", ())),
            *map(build.prompts.sources, one.prompts),
        ]
        for one in _locators(build)
    ]
    return [REVISION, settings.confidence, locators, *recipe.task.kind_basis()]


def _locators(build: Build) -> list[Locator]:
    assert build.recipe.diagnose is not None
    return locators_for(build.recipe.diagnose, build.verifier.kind)


async def _diagnose(kit: Kit, recipe: Recipe, row: Row) -> list[object]:
    assert recipe.diagnose is not None
    case = WrongAttempt(
        attempt=load(Attempt, row),
        problem=load(Problem, row["problem"]),
        siblings=tuple(row["siblings"] or ()),
        settings=recipe.diagnose,
    )
    diagnosis = await diagnose(kit, case)
    return [diagnosis] if diagnosis else []
