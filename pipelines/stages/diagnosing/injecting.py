"""Add mistakes made on purpose, and remove them when the recipe no longer asks for them."""

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.diagnosing.locating import locators_basis
from corrigo.pipelines.stages.diagnosing.subjects import REVISION, TABLES, siblings
from corrigo.pipelines.stale.derived_rows import remove_orphans
from corrigo.storage.draft import Row
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import load
from corrigo.storage.sql import literal
from corrigo.synth.diagnosis.error_types import AUGMENTED
from corrigo.synth.diagnosis.injection import LOCATOR, inject, inject_into_trace
from corrigo.synth.kit import Kit

# A problem with no errors of its own follows the whole corpus. Those shares are rounded, so that
# a few new attempts do not have every problem written again.
_PROBLEMS = f"""{TABLES},
observed AS (
    SELECT problem_id, error_type, count(*) AS errors FROM diagnoses
    WHERE $written AND locator != '{LOCATOR}'
      AND error_type IN ({", ".join(literal(kind.value) for kind in AUGMENTED)})
    GROUP BY ALL
),
own AS (
    SELECT problem_id, list({{'type': error_type, 'weight': errors::DOUBLE}} ORDER BY error_type)
        AS types
    FROM observed GROUP BY problem_id
),
overall AS (
    SELECT list({{'type': error_type, 'weight': share}} ORDER BY error_type) AS types FROM (
        SELECT error_type, round(sum(errors) / sum(sum(errors)) OVER (), 1) AS share
        FROM observed GROUP BY error_type
    )
)
SELECT id AS subject_id, id AS problem_id, problem, siblings,
    coalesce(own.types, (FROM overall)) AS types
FROM scope AS problem
LEFT JOIN own ON own.problem_id = id
-- A copy of a trace's text would pass its tool output off as the model's words.
LEFT JOIN ({siblings("turns IS NULL")}) AS siblings ON siblings.problem_id = id
WHERE id NOT IN (SELECT subject_id FROM decisions WHERE NOT kept AND stage = 'diagnose')
"""
_TRACES = f"""{TABLES}
SELECT problem_id AS subject_id, problem_id, problem, attempt
FROM sound AS attempt JOIN scope AS problem ON problem.id = problem_id
WHERE turns IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY problem_id ORDER BY attempt.id) = 1
"""
_NONE = "SELECT id AS subject_id, id AS problem_id FROM problems WHERE false"


def inject_mistakes(build: Build) -> None:
    recipe = build.recipe
    assert recipe.diagnose is not None
    settings = recipe.diagnose.inject
    if not settings and not build.draft.value("SELECT 1 FROM ledger WHERE stage = 'inject'"):
        return
    written = bool(settings and settings.written)
    prompts = build.prompts.sources("diagnose_inject")
    teacher = [build.models.fingerprint("teacher"), prompts, locators_basis(build)]
    task = [recipe.task.system, recipe.task.prompt(""), build.verifier.name]
    subjects, inputs = _PROBLEMS, "problem.answer, problem.reference, siblings, types"
    if build.verifier.kind.by_turn:
        subjects, inputs = _TRACES, "problem.answer, attempt.id, md5(attempt.response)"
    derive(
        build,
        Derivation(
            stage="inject",
            subjects=subjects if settings else _NONE,
            parameters={"written": written},
            work=_inject,
            settings=[REVISION, settings and settings.model_dump(), task, written and teacher],
            inputs=inputs if settings else "NULL",
            owns={
                "attempts": "CASE WHEN purpose = 'injected' AND source IS NULL THEN problem_id END",
                "diagnoses": f"CASE WHEN locator = '{LOCATOR}' THEN problem_id END",
            },
        ),
    )
    # The correct stage may not run in this build, and must not be left to clear up after this one.
    remove_orphans(build.draft)


async def _inject(kit: Kit, recipe: Recipe, row: Row) -> list[object]:
    settings = recipe.diagnose
    assert settings is not None and settings.inject is not None
    problem = load(Problem, row["problem"])
    if kit.kind.by_turn:
        right = load(Attempt, row["attempt"])
        return await inject_into_trace(kit, settings.inject.slips, problem, right)
    observed = {entry["type"]: entry["weight"] for entry in row["types"] or ()}
    return await inject(kit, settings.inject, problem, row["siblings"] or (), observed, settings)
