"""Reformulate: give each problem that the policy cannot solve a ladder of easier forms."""

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.storage.draft import Row
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import load
from corrigo.synth.generation import GenerateSettings, sampling_key
from corrigo.synth.kit import Kit
from corrigo.synth.reformulation.ladder import HardProblem, reformulate

# Raise it when a change to the forms should redo the ladders that corpora already hold.
_REVISION = 1

# A recipe that samples counts only its own sampler. One that does not counts all plain attempts,
# and takes a problem that has none as unsolved.
_HARD_PROBLEMS = """
WITH withdrawn AS (
    SELECT subject_id FROM decisions WHERE NOT kept AND stage = 'overrides'
),
answers AS (
    SELECT problem_id, verdict, answer, count(*) AS times FROM attempts
    WHERE purpose = 'plain' AND coalesce(sampling = $sampling, $sampling IS NULL)
      AND id NOT IN (FROM withdrawn)
    GROUP BY ALL
),
tried AS (
    SELECT
        problem_id,
        sum(times)::BIGINT AS samples,
        coalesce(sum(times) FILTER (verdict = 'correct'), 0)::BIGINT AS successes,
        list(answer ORDER BY times DESC, answer) FILTER (verdict = 'wrong') AS wrong
    FROM answers GROUP BY problem_id
)
SELECT
    id AS subject_id, id AS problem_id, problem,
    coalesce(samples, 0) AS samples, coalesce(successes, 0) AS successes,
    coalesce([a FOR a IN wrong[:20] IF a <> ''], []) AS wrong_answers
FROM scope AS problem LEFT JOIN tried ON tried.problem_id = problem.id
WHERE coalesce(successes <= $max_pass_rate * samples, $sampling IS NULL)
  AND id NOT IN (SELECT subject_id FROM decisions WHERE NOT kept AND stage = 'diagnose')
"""


def run(build: Build) -> None:
    recipe, settings = build.recipe, build.recipe.reformulate
    assert settings is not None
    sampling = (recipe.generate or GenerateSettings()).sampling()
    policy = build.models.identities.get("policy")
    sampler = sampling_key(policy, recipe.task, sampling) if policy else None
    derive(
        build,
        Derivation(
            stage="reformulate",
            subjects=_HARD_PROBLEMS,
            parameters={
                "sampling": sampler if recipe.generate else None,
                "max_pass_rate": settings.max_pass_rate,
            },
            work=_reformulate,
            settings=[
                _REVISION,
                settings.model_dump(mode="json", exclude={"max_pass_rate"}),
                [sampler, sampling.max_tokens, build.models.fingerprint("teacher")],
                [recipe.task.prompt(""), build.verifier.name],
                build.prompts.sources("reformulate_"),
            ],
            inputs="problem.answer, problem.reference, samples, successes, wrong_answers",
            owns={
                "variants": "problem_id",
                "attempts": "CASE WHEN variant_id IS NOT NULL THEN problem_id END",
                "decisions": "CASE WHEN stage = 'reformulate' THEN problem_id END",
            },
        ),
    )


async def _reformulate(kit: Kit, recipe: Recipe, row: Row) -> list[object]:
    assert recipe.reformulate is not None
    hard = HardProblem(
        problem=load(Problem, row["problem"]),
        samples=row["samples"],
        successes=row["successes"],
        wrong_answers=row["wrong_answers"],
    )
    return await reformulate(kit, hard, recipe.reformulate)
