"""Record doubts about correct attempts and about golds, as decisions."""

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, Work, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.diagnosing.subjects import REVISION, TABLES
from corrigo.storage.draft import Row
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.decisions import Decision
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import load
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.maths.locate.flags import (
    MIN_AGREEING,
    Dissent,
    Doubt,
    doubt_choice,
    doubt_gold,
    doubt_working,
)
from corrigo.synth.tasks.maths.repair.grounding import sign_of_luck

_CORRECT = f"""{TABLES}
SELECT id AS subject_id, problem_id, response FROM tried WHERE verdict = 'correct'
"""
# Only the problems that can show luck: those with a reference, or with a letter for a gold.
_PERHAPS_LUCKY = f"""{TABLES},
tallies AS (
    SELECT problem_id, count(*) AS samples, count(*) FILTER (verdict = 'correct') AS successes
    FROM tried WHERE verdict <> 'truncated' GROUP BY ALL
)
SELECT attempt.id AS subject_id, attempt.problem_id, attempt, problem, samples, successes
FROM tried AS attempt
JOIN scope AS problem ON problem.id = attempt.problem_id
JOIN tallies ON tallies.problem_id = attempt.problem_id
WHERE verdict = 'correct' AND (reference IS NOT NULL OR regexp_matches(problem.answer, '[A-J]'))
"""
# The other locators measure against the gold, so they find an error whenever it is the gold's.
_DISPUTED = f"""{TABLES},
tallies AS (
    SELECT problem_id, count(*) AS samples FROM tried
    WHERE verdict IN ('correct', 'wrong') GROUP BY problem_id
    HAVING count(*) FILTER (verdict = 'wrong') >= greatest({MIN_AGREEING}, samples // 2 + 1)
),
dissents AS (
    SELECT tried.problem_id, list({{
        'id': id, 'answer': answer, 'response': response,
        'faulted': coalesce(locator NOT IN ('reference', 'rollout') AND confidence >= $sure, false)
    }} ORDER BY id) AS dissents
    FROM tried SEMI JOIN tallies USING (problem_id) LEFT JOIN diagnoses ON attempt_id = id
    WHERE verdict = 'wrong' AND answer IS NOT NULL
    GROUP BY tried.problem_id
)
SELECT id AS subject_id, problem_id, problem, samples, dissents,
    id IN (SELECT problem_id FROM sound) AS supported
FROM tallies JOIN dissents USING (problem_id) JOIN scope AS problem ON id = problem_id
"""


def flag_working(build: Build) -> None:
    _flag(build, "false_equation", _CORRECT, _check_working, "md5(response)")
    inputs = (
        "md5(attempt.response), problem.answer, problem.reference, "
        "if(regexp_matches(problem.answer, '[A-J]'), [samples, successes], NULL)"
    )
    _flag(build, "lucky_answer", _PERHAPS_LUCKY, _check_luck, inputs)


def flag_golds(build: Build) -> None:
    inputs = (
        "problem.answer, problem.reference, samples, supported, "
        "[{'id': d.id, 'answer': d.answer, 'faulted': d.faulted} FOR d IN dissents]"
    )
    _flag(build, "suspect_gold", _DISPUTED, _check_gold, inputs)


def _flag(build: Build, name: str, subjects: str, work: Work, inputs: str) -> None:
    settings = build.recipe.diagnose
    assert settings is not None
    derive(
        build,
        Derivation(
            stage=name,
            subjects=subjects,
            parameters={"sure": settings.confidence},
            work=work,
            settings=[REVISION, settings.drop_flagged],
            inputs=inputs,
            in_parts=True,
            owns={
                "decisions": f"CASE WHEN stage = 'diagnose' AND filter = '{name}' "
                "THEN subject_id END"
            },
        ),
    )


async def _check_working(kit: Kit, recipe: Recipe, row: Row) -> list[object]:
    doubt = doubt_working(row["response"])
    return _decisions(recipe, row, "false_equation", doubt, row["subject_id"])


async def _check_luck(kit: Kit, recipe: Recipe, row: Row) -> list[object]:
    problem = load(Problem, row["problem"])
    doubt = doubt_choice(problem, row["successes"], row["samples"])
    if sign := sign_of_luck(problem, load(Attempt, row["attempt"])):
        doubt = Doubt(f"The answer is right, but {sign}.")
    return _decisions(recipe, row, "lucky_answer", doubt, row["subject_id"])


async def _check_gold(kit: Kit, recipe: Recipe, row: Row) -> list[object]:
    problem = load(Problem, row["problem"])
    if problem.imported_answer is not None:
        return []  # An override set this gold, so a person has ruled on it.
    dissents = [Dissent(**dissent) for dissent in row["dissents"]]
    doubt = doubt_gold(problem, dissents, row["samples"], row["supported"])
    return _decisions(recipe, row, "suspect_gold", doubt, None)


def _decisions(
    recipe: Recipe, row: Row, name: str, doubt: Doubt | None, attempt_id: str | None
) -> list[object]:
    assert recipe.diagnose is not None
    if doubt is None:
        return []
    decision = Decision(
        subject_id=row["subject_id"],
        problem_id=row["problem_id"],
        attempt_id=attempt_id,
        stage="diagnose",
        filter=name,
        kept=not recipe.diagnose.drop_flagged,
        reason=doubt.reason,
        match_id=doubt.match_id,
        score=doubt.score,
    )
    return [decision]
