"""Diagnose: find and name the first error of each wrong attempt, and doubt what passed as right."""

from corrigo.pipelines.build import Build
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.diagnosing.coverage import warn_if_no_locator_fits
from corrigo.pipelines.stages.diagnosing.flagging import flag_golds, flag_working
from corrigo.pipelines.stages.diagnosing.injecting import inject_mistakes
from corrigo.pipelines.stages.diagnosing.locating import locate_errors
from corrigo.storage.errors import UserError
from corrigo.synth.diagnosis.cascade import locators_for
from corrigo.synth.verifier.verifier import open_kind


def check(recipe: Recipe) -> None:
    settings = recipe.diagnose
    assert settings is not None
    kind = open_kind(recipe.task)
    locators = locators_for(settings, kind)
    needs = {f"diagnose.locate: `{locator.name}`": locator.needs for locator in locators}
    if settings.inject and settings.inject.written:
        if kind.by_turn:
            raise UserError("diagnose.inject.written: a teacher cannot write a tool's results.")
        needs["diagnose.inject.written"] = "teacher"
    if settings.calibrate:
        needs["diagnose.calibrate"] = "policy"
    for what, role in needs.items():
        if role and getattr(recipe, role) is None:
            raise UserError(f"{what} needs a {role}. Add `{role}: {{engine: ..., model: ...}}`.")
    try:
        for locator in locators:
            locator.release()
            locator.basis(settings)
    except UserError as error:
        raise UserError(f"diagnose: {error}") from None


def run(build: Build) -> None:
    assert build.recipe.diagnose is not None
    if build.recipe.generate is None:  # That stage has said it, before its first token.
        warn_if_no_locator_fits(build)
    run_by_problem(build)
    if build.recipe.diagnose.taxonomy:
        # FAISS is imported only by the builds that use it.
        from corrigo.pipelines.stages.diagnosing.classifying import classify_errors

        classify_errors(build)


def run_by_problem(build: Build) -> None:
    assert build.recipe.diagnose is not None
    try:
        flag_working(build)
        locate_errors(build)
        flag_golds(build)
        inject_mistakes(build)
    finally:
        for locator in locators_for(build.recipe.diagnose, build.verifier.kind):
            locator.release()
