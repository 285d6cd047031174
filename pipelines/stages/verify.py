"""Verify: rule on each attempt that has no verdict from the verifier now in force."""

from dataclasses import replace

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stale.derived_rows import NAMED
from corrigo.storage import sql
from corrigo.storage.draft import Row
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import load
from corrigo.storage.stores.store import Store
from corrigo.synth.kit import Kit
from corrigo.synth.verifier.verifier import ONLY_IN_THOUGHT

ATTEMPTS_WITH_GOLDS = """
SELECT attempts.*, attempts.id AS subject_id, problems.question,
       CASE WHEN variant_id IS NULL THEN problems.answer ELSE variants.answer END AS gold
FROM attempts
JOIN problems ON problems.id = attempts.problem_id
LEFT JOIN variants ON variants.id = attempts.variant_id
"""
_UNRULED = f"""
SELECT id, gold FROM ({ATTEMPTS_WITH_GOLDS})
WHERE gold IS NOT NULL
  AND (verdict IS NULL OR verifier IS NULL
       OR verifier <> $verifier AND ruled_by IS DISTINCT FROM 'override'
       OR $other_teacher AND ruled_by = 'teacher' AND {NAMED})
"""
# DuckDB holds the smaller side of a join in memory. With few attempts at many problems, that would
# be the texts, so the stage takes a few problems at a time.
_SUBJECTS = """
SELECT attempts.*, attempts.id AS subject_id, problem, gold
FROM attempts JOIN unruled USING (id) JOIN problems AS problem ON problem.id = problem_id
"""
_IN_THOUGHT = """
SELECT count(*) FILTER (feedback = $feedback), count(*) FROM attempts
WHERE purpose = 'plain' AND problem_id NOT IN (FROM dropped)
"""


def run(build: Build) -> None:
    before = build.draft.parent.models.get("teacher") if build.draft.parent else None
    same_teacher = before is not None and before.fingerprint == build.models.fingerprint("teacher")
    other_teacher = not (build.recipe.verify.teacher and same_teacher)
    unruled = build.draft.arrow(_UNRULED, verifier=build.verifier.name, other_teacher=other_teacher)
    parameters = {"unruled": unruled}
    if unruled.num_rows:
        derive(
            build,
            Derivation(
                stage="verify", subjects=_SUBJECTS, parameters=parameters, work=_rule, in_parts=True
            ),
        )


def answers_in_thought(store: Store, manifest: Manifest) -> str | None:
    """For a build's summary: how many attempts answer only inside their thought."""
    with sql.connect(store, manifest.tables, _IN_THOUGHT) as database:
        ((count, total),) = database.sql(
            _IN_THOUGHT, params={"feedback": ONLY_IN_THOUGHT}
        ).fetchall()
    if not count:
        return None
    found = f"Attempts that answer only inside their thought: {count:,} of {total:,}."
    if (manifest.recipe.get("verify") or {}).get("answer_in_thought"):
        return f"{found} Those answers count."
    return f"{found} They are `no_answer`. To accept them, set `verify.answer_in_thought: true`."


async def _rule(kit: Kit, recipe: Recipe, row: Row) -> list[Attempt]:
    attempt = load(Attempt, row)
    problem = replace(load(Problem, row["problem"]), answer=row["gold"])
    ruled = await kit.verifier.verified(problem, attempt)
    if attempt.ruled_by == "override":
        ruled = replace(ruled, verdict=attempt.verdict, ruled_by=attempt.ruled_by)
    return [ruled]
