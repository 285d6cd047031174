"""Record doubts about correct attempts and about golds, as decisions."""

from functools import partial

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, Work, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.diagnosing.subjects import REVISION, TABLES
from corrigo.storage.draft import Row
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.decisions import Decision
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import load
from corrigo.storage.sql import literal
from corrigo.synth.diagnosis.cascade import locators_for
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.doubts import MIN_AGREEING, Dissent, Doubt

_CORRECT = f"""{TABLES},
tallies AS (
    SELECT problem_id, count(*) AS samples, count(*) FILTER (verdict = 'correct') AS successes
    FROM tried WHERE verdict <> 'truncated' GROUP BY ALL
)
SELECT attempt.id AS subject_id, attempt.problem_id, attempt, problem, samples, successes
FROM tried AS attempt
JOIN scope AS problem ON problem.id = attempt.problem_id
JOIN tallies ON tallies.problem_id = attempt.problem_id
WHERE verdict = 'correct'
"""
_FLAGS_HELD = (
    "SELECT DISTINCT filter FROM decisions WHERE stage = 'diagnose' AND attempt_id NOTNULL"
)
# A locator that measures against the gold finds an error whenever the gold is wrong.
_DISPUTED = f"""{TABLES},
tallies AS (
    SELECT problem_id, count(*) AS samples FROM tried
    WHERE verdict IN ('correct', 'wrong') GROUP BY problem_id
    HAVING count(*) FILTER (verdict = 'wrong') >= greatest({MIN_AGREEING}, samples // 2 + 1)
),
dissents AS (
    SELECT tried.problem_id, list({{
        'id': id, 'answer': answer, 'response': response,
        'faulted': coalesce(locator NOT IN $by_gold AND confidence >= $sure, false)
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
    """Each of the kind's flags has a ledger of its own. Those of an earlier kind are cleared."""
    inputs = (
        "md5(attempt.response), problem.answer, problem.reference, "
        "if(regexp_matches(problem.answer, '[A-J]'), [samples, successes], NULL)"
    )
    flags, held = build.verifier.kind.flags, build.draft.arrow(_FLAGS_HELD)["filter"].to_pylist()
    for name in dict.fromkeys([*flags, *held]):
        _flag(build, name, _CORRECT, partial(_check_attempt, name), inputs)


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
            parameters={
                "sure": settings.confidence,
                "by_gold": [
                    "",
                    *(
                        one.name
                        for one in locators_for(settings, build.verifier.kind)
                        if one.uses_gold
                    ),
                ],
            },
            work=work,
            settings=[REVISION, settings.drop_flagged, *build.recipe.task.kind_basis()],
            inputs=inputs,
            in_parts=True,
            owns={
                "decisions": f"CASE WHEN stage = 'diagnose' AND filter = {literal(name)} "
                "THEN subject_id END"
            },
        ),
    )


async def _check_attempt(name: str, kit: Kit, recipe: Recipe, row: Row) -> list[object]:
    problem, attempt = load(Problem, row["problem"]), load(Attempt, row["attempt"])
    flag = kit.kind.of(problem, attempt.response).flags.get(name)
    doubt = flag(problem, attempt, row["successes"], row["samples"]) if flag else None
    return _decisions(recipe, row, name, doubt, attempt.id)


async def _check_gold(kit: Kit, recipe: Recipe, row: Row) -> list[object]:
    problem = load(Problem, row["problem"])
    if problem.imported_answer is not None:
        return []  # An override set this gold, so a person has ruled on it.
    dissents = [Dissent(**dissent) for dissent in row["dissents"]]
    doubt = kit.kind.of(problem, dissents[0].response).doubt_gold(
        problem, dissents, row["samples"], row["supported"]
    )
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
