"""Give each wrong attempt its diagnosis."""

from dataclasses import replace
from functools import partial

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.diagnosing.calibrating import Record, calibrate
from corrigo.pipelines.stages.diagnosing.subjects import REVISION, WRONG, wrong_attempt
from corrigo.storage.draft import Row
from corrigo.synth.diagnosis.cascade import diagnose, locators_for
from corrigo.synth.diagnosis.locator import Locator
from corrigo.synth.diagnosis.locators import rollout
from corrigo.synth.generation import GenerateSettings
from corrigo.synth.kit import Kit

_INPUTS = "problem.answer, problem.reference, siblings, answer, steps"
_WITH_PEERS = f"{_INPUTS}, solved, sampled"


def locate_errors(build: Build) -> None:
    record = calibrate(build, locators_basis(build, rollout.LOCATOR), _WITH_PEERS)
    rescaled = {one.name for one in _locators(build) if not one.is_calibrated}
    record = [entry for entry in record if entry[0] in rescaled]
    derive(
        build,
        Derivation(
            stage="diagnose",
            subjects=WRONG,
            work=partial(_diagnose, record),
            settings=[*locators_basis(build), *record],
            inputs=_WITH_PEERS if rollout.LOCATOR in _locators(build) else _INPUTS,
            in_parts=True,
            owns={"diagnoses": "attempt_id", "error_members": "attempt_id"},
        ),
    )


def locators_basis(build: Build, *more: Locator) -> list[object]:
    """Only what the chosen locators depend on: a new policy leaves `arithmetic` rows alone."""
    recipe, settings = build.recipe, build.recipe.diagnose
    assert settings is not None
    sampling = (recipe.generate or GenerateSettings()).model_dump(exclude={"samples"})
    policy, teacher = (build.models.fingerprint(role) for role in ("policy", "teacher"))
    tools = recipe.task.tools and recipe.task.tools.identity()
    models = {
        "policy": [policy, sampling, recipe.task.thinking, tools, build.verifier.name],
        "teacher": [teacher, sampling["seed"], recipe.task.thinking and sampling["max_tokens"]],
    }
    locators = [
        [
            one.name,
            one.basis(settings),
            *([policy, teacher] if ":" in one.name else models.get(one.needs or "", ())),
            *map(build.prompts.sources, one.prompts),
        ]
        for one in (*_locators(build), *more)
    ]
    return [REVISION, settings.confidence, locators, *recipe.task.kind_basis()]


def _locators(build: Build) -> list[Locator]:
    assert build.recipe.diagnose is not None
    return locators_for(build.recipe.diagnose, build.verifier.kind)


async def _diagnose(record: Record, kit: Kit, recipe: Recipe, row: Row) -> list[object]:
    tallies = {(name, kind): (agreed, tried) for name, kind, agreed, tried in record}
    diagnosis = await diagnose(kit, replace(wrong_attempt(recipe, row), record=tallies))
    return [diagnosis] if diagnosis else []
