"""Verify: rule on each attempt that has no verdict from the verifier now in force."""

from dataclasses import replace

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stale.derived_rows import NAMED
from corrigo.storage.draft import Row
from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.table import load
from corrigo.synth.engines.protocol import Finish
from corrigo.synth.kit import Kit
from corrigo.synth.steps import split_steps
from corrigo.synth.tools.verdicts import rule_on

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
# DuckDB holds the smaller side of a join in memory. With few attempts at many problems, a direct
# join would make that the texts.
_SUBJECTS = "SELECT attempts.*, id AS subject_id, gold FROM attempts JOIN unruled USING (id)"


def run(build: Build) -> None:
    before = build.draft.parent.models.get("teacher") if build.draft.parent else None
    same_teacher = before is not None and before.fingerprint == build.models.fingerprint("teacher")
    other_teacher = not (build.recipe.verify.teacher and same_teacher)
    unruled = build.draft.arrow(_UNRULED, verifier=build.verifier.name, other_teacher=other_teacher)
    parameters = {"unruled": unruled}
    derive(build, Derivation(stage="verify", subjects=_SUBJECTS, parameters=parameters, work=_rule))


async def _rule(kit: Kit, recipe: Recipe, row: Row) -> list[Attempt]:
    attempt = load(Attempt, row)
    ruling = None
    if attempt.finish_reason != Finish.LENGTH:
        ruling = await rule_on(kit.verifier, row["gold"], attempt.response, attempt.turns)
    ruled = replace(
        attempt,
        steps=attempt.steps or split_steps(attempt.response),
        answer=ruling.answer if ruling else None,
        verdict=ruling.verdict if ruling else Verdict.TRUNCATED,
        verifier=kit.verifier.name,
        ruled_by=ruling.by if ruling else None,
    )
    if attempt.ruled_by == "override":
        ruled = replace(ruled, verdict=attempt.verdict, ruled_by=attempt.ruled_by)
    return [ruled]
