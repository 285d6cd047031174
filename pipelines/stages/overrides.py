"""Overrides: withdraw rows, or replace golds and verdicts, as a file of the user's says."""

from corrigo.pipelines.build import Build
from corrigo.pipelines.override_files import read_overrides
from corrigo.pipelines.recipe import Recipe
from corrigo.storage.draft import Draft
from corrigo.storage.records import TABLES

_SUBJECTS = """
SELECT id, 'problem' AS kind, id AS problem_id, NULL AS attempt_id FROM problems
UNION ALL SELECT id, 'attempt', problem_id, id FROM attempts
UNION ALL SELECT id, 'correction', problem_id, attempt_id FROM corrections
UNION ALL SELECT id, 'variant', problem_id, NULL FROM variants
"""
_WITHDRAWALS = f"""
SELECT id AS subject_id, problem_id, attempt_id, 'overrides' AS stage, 'withdrawn' AS filter,
       false AS kept, coalesce(reason, 'withdrawn by the overrides file') AS reason
FROM given JOIN ({_SUBJECTS}) USING (id) WHERE withdraw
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
# The stages whose rulings do not rest on a gold or a verdict.
_UPSTREAM = "('import', 'overrides', 'screen')"


def check(recipe: Recipe) -> None:
    assert recipe.overrides is not None
    read_overrides(recipe.overrides)


def run(build: Build) -> None:
    assert build.recipe.overrides is not None
    draft = build.draft
    file = read_overrides(build.recipe.overrides)
    given = file.rows
    build.inputs.append(file.input)
    kinds = draft.rows(f"SELECT id, kind FROM given JOIN ({_SUBJECTS}) USING (id)", given=given)
    for warning in file.check_against({row["id"]: row["kind"] for row in kinds}):
        build.progress.warn(warning)

    golds = draft.arrow(f"SELECT * EXCLUDE (imported, wanted) FROM ({_NEW_GOLDS})", given=given)
    draft.insert("problems", "FROM golds", golds=golds)
    verdicts = draft.arrow(_NEW_VERDICTS, given=given, golds=golds)
    draft.insert("attempts", "FROM verdicts", verdicts=verdicts)

    before = _withdrawn_attempts(draft)
    draft.replace("decisions", "stage = 'overrides'", _WITHDRAWALS, given=given)
    touched = {problem for _, problem in before ^ _withdrawn_attempts(draft)}
    touched.update(golds["id"].to_pylist(), verdicts["problem_id"].to_pylist())
    if touched:
        _forget_derived_rows(draft, sorted(touched))


def _withdrawn_attempts(draft: Draft) -> set[tuple[str, str]]:
    return {(row["subject_id"], row["problem_id"]) for row in draft.rows(_WITHDRAWN_ATTEMPTS)}


def _forget_derived_rows(draft: Draft, problems: list[str]) -> None:
    """Whole problems are redone, since one attempt can lend its steps to a sibling's correction."""
    for name, table in TABLES.items():
        columns = {column.name for column in table.columns}
        if "problem_id" not in columns or name == "placements":
            continue
        condition = "problem_id IN (SELECT unnest($problems))"
        if name == "attempts":
            condition += " AND purpose IN ('probe', 'injected')"
        elif "stage" in columns:
            condition += f" AND stage NOT IN {_UPSTREAM}"
        draft.remove(name, condition, problems=problems)
