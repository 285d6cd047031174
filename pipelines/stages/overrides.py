"""Overrides: withdraw rows, or replace golds and verdicts, as a file of the user's says."""

from corrigo.pipelines.build import Build
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.override_files import OverridesFile, read_overrides
from corrigo.pipelines.stale.derived_rows import forget_derived_rows
from corrigo.storage.draft import Draft
from corrigo.synth.verifier.verifier import open_kind

_SUBJECTS = """
SELECT id, 'problem' AS kind, id AS problem_id, NULL AS attempt_id FROM problems
UNION ALL SELECT id, 'attempt', problem_id, id FROM attempts
UNION ALL SELECT id, 'correction', problem_id, attempt_id FROM corrections
UNION ALL SELECT id, 'variant', problem_id, NULL FROM variants
"""
# A withdrawal outlives its row, which a later stage of this build may make again.
_WITHDRAWALS = f"""
SELECT id AS subject_id, problem_id, attempt_id, 'overrides' AS stage, 'withdrawn' AS filter,
       false AS kept, coalesce(reason, 'withdrawn by the overrides file') AS reason
FROM given JOIN ({_SUBJECTS}) USING (id) WHERE withdraw
UNION ALL
SELECT subject_id, problem_id, attempt_id, stage, filter, kept, reason FROM decisions
WHERE stage = 'overrides' AND subject_id IN (SELECT id FROM given WHERE withdraw)
  AND subject_id NOT IN (SELECT id FROM ({_SUBJECTS}))
"""
_WITHDRAWN_ATTEMPTS = """
SELECT subject_id, problem_id FROM decisions WHERE stage = 'overrides' AND subject_id = attempt_id
"""
# A gold or a verdict that the file no longer replaces goes back to what it was.
_NEW_GOLDS = """
WITH golds AS (
    SELECT problems.*, coalesce(imported_answer, problems.answer) AS imported,
           coalesce(given.answer, imported) AS wanted
    FROM problems LEFT JOIN given USING (id)
)
SELECT * REPLACE (wanted AS answer, nullif(imported, wanted) AS imported_answer)
FROM golds WHERE answer <> wanted
"""
_NEW_VERDICTS = """
WITH wanted AS (SELECT id, verdict AS wanted FROM given WHERE verdict IS NOT NULL)
SELECT attempts.* REPLACE (wanted AS verdict, if(wanted IS NULL, NULL, 'override') AS ruled_by)
FROM attempts LEFT JOIN wanted USING (id)
WHERE wanted IS DISTINCT FROM if(ruled_by = 'override', verdict, NULL)
   OR wanted IS NULL AND problem_id IN (SELECT id FROM golds)
"""


def check(recipe: Recipe) -> None:
    assert recipe.overrides is not None
    read_overrides(recipe.overrides, open_kind(recipe.task))


def run(build: Build) -> None:
    assert build.recipe.overrides is not None
    file = read_overrides(build.recipe.overrides, build.verifier.kind)
    build.inputs.append(file.input)
    _apply(build, file, final=build.recipe.generate is None)


def apply_to_samples(build: Build) -> None:
    """The file may name attempts that this build has only now sampled, or sampled again."""
    if build.recipe.overrides is not None:
        _apply(build, read_overrides(build.recipe.overrides, build.verifier.kind), final=True)


def _apply(build: Build, file: OverridesFile, *, final: bool) -> None:
    draft, given = build.draft, file.rows
    kinds = draft.rows(f"SELECT id, kind FROM given JOIN ({_SUBJECTS}) USING (id)", given=given)
    for warning in file.check_against({row["id"]: row["kind"] for row in kinds}):
        if final:
            build.progress.warn(warning)

    golds = draft.arrow(f"SELECT * EXCLUDE (imported, wanted) FROM ({_NEW_GOLDS})", given=given)
    draft.insert("problems", "FROM golds", golds=golds)
    verdicts = draft.arrow(_NEW_VERDICTS, given=given, golds=golds)
    draft.insert("attempts", "FROM verdicts", verdicts=verdicts)

    before = _withdrawn_attempts(draft)
    draft.replace("decisions", "stage = 'overrides'", _WITHDRAWALS, given=given)
    touched = {problem for _, problem in before ^ _withdrawn_attempts(draft)}
    touched.update(golds["id"].to_pylist(), verdicts["problem_id"].to_pylist())
    forget_derived_rows(draft, sorted(touched))


def _withdrawn_attempts(draft: Draft) -> set[tuple[str, str]]:
    return {(row["subject_id"], row["problem_id"]) for row in draft.rows(_WITHDRAWN_ATTEMPTS)}
