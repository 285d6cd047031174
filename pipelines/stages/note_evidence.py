"""Which problems judge notes, and which mistakes give them."""

from collections.abc import Iterator

from corrigo.filters.splits import split_problems
from corrigo.pipelines.build import Build
from corrigo.storage.ids import digest
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.diagnoses import Diagnosis
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import load
from corrigo.synth.corrections.case import open_case
from corrigo.synth.notes.distilling import Group

_EXAMPLES = 4
_JUDGES = """
FROM scope WHERE id NOT IN (SELECT unnest($validation::TEXT[]))
QUALIFY row_number() OVER (ORDER BY md5('trial' || id)) <= least($most, count(*) OVER () // 3)
ORDER BY id
"""
# The policy's own mistakes if it has made any, and otherwise those that were imported.
_GROUPS = """
WITH doubted AS (
    SELECT subject_id FROM decisions WHERE NOT kept AND stage IN ('overrides', 'diagnose')
),
mistakes AS (
    SELECT attempt, diagnosis, problem, cluster_id,
        coalesce(diagnosis.description, replace(error_type, '_', ' ')) AS mistake,
        coalesce(cluster_id::TEXT, mistake) AS key
    FROM attempts AS attempt
    JOIN diagnoses AS diagnosis ON diagnosis.attempt_id = attempt.id
    JOIN scope AS problem ON problem.id = attempt.problem_id
    LEFT JOIN error_members ON error_members.attempt_id = attempt.id
    WHERE purpose = 'plain' AND verdict = 'wrong' AND mistake <> 'unknown'
      AND problem.id NOT IN (SELECT unnest($held_out::TEXT[]))
      AND attempt.id NOT IN (FROM doubted) AND problem.id NOT IN (FROM doubted)
    QUALIFY sampling IS NOT DISTINCT FROM $sampling
         OR NOT bool_or(sampling IS NOT DISTINCT FROM $sampling) OVER ()
),
ranked AS (
    SELECT *, count(*) OVER (PARTITION BY key) AS errors,
        count(*) OVER (PARTITION BY key, mistake) AS alike
    FROM mistakes
    QUALIFY 1 = row_number() OVER (
        PARTITION BY key, problem.id ORDER BY diagnosis.confidence DESC, attempt.id
    )
),
siblings AS (
    SELECT problem_id, min_by(sibling, (length(response), id)) AS sibling
    FROM attempts AS sibling
    WHERE purpose = 'plain' AND verdict = 'correct' AND id NOT IN (FROM doubted)
    GROUP BY problem_id
)
SELECT key, cluster_id, errors,
    min_by(
        {'problem': problem, 'attempt': attempt, 'diagnosis': diagnosis, 'sibling': sibling,
         'mistake': mistake},
        (-alike, mistake, -diagnosis.confidence, attempt.id), $examples
    ) AS cases
FROM ranked LEFT JOIN siblings ON siblings.problem_id = problem.id
GROUP BY ALL ORDER BY errors DESC, key
"""


def validation_problems(build: Build) -> list[str]:
    """Those that selection will hold out. Notes keep off them, so they stay a fair test."""
    draft, settings = build.draft, build.recipe.select
    if settings is None:
        held = draft.arrow("SELECT problem_id FROM placements WHERE split = 'validation'")
        return list(held["problem_id"].to_pylist())
    splits = split_problems(
        draft,
        draft.frame("SELECT id AS problem_id FROM problems WHERE id NOT IN (FROM dropped)"),
        draft.frame("SELECT problem_id, family_id FROM placements"),
        settings,
    )
    return splits.filter(split="validation")["problem_id"].to_list()


def judging_problems(build: Build, validation: list[str]) -> list[Problem]:
    assert build.recipe.notes is not None
    rows = build.draft.rows(_JUDGES, validation=validation, most=build.recipe.notes.trial_problems)
    return [load(Problem, row) for row in rows]


def groups_of_mistakes(build: Build, held_out: list[str], sampling: str) -> Iterator[Group]:
    """Commonest first. A group's key also names who would write its note, and for which policy."""
    parameters = {"held_out": held_out, "sampling": sampling, "examples": _EXAMPLES}
    teacher = build.models.fingerprint("teacher")
    for row in build.draft.rows(_GROUPS, **parameters):
        cases = [
            open_case(
                build.verifier.kind,
                problem=load(Problem, case["problem"]),
                attempt=load(Attempt, case["attempt"]),
                diagnosis=load(Diagnosis, case["diagnosis"]),
                siblings=(load(Attempt, case["sibling"]),) if case["sibling"] else (),
            )
            for case in row["cases"]
        ]
        # A teacher may draw another lesson from other examples. A template would not.
        shown = teacher and [teacher, *(case.attempt.id for case in cases)]
        yield Group(
            key=digest(row["key"], build.models.fingerprint("policy"), shown),
            cluster_id=row["cluster_id"],
            description=row["cases"][0]["mistake"],
            error_type=row["cases"][0]["diagnosis"]["error_type"],
            errors=row["errors"],
            cases=cases,
        )
