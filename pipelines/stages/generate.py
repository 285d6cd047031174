"""Generate: sample the policy until each problem has its attempts."""

import asyncio

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.storage.draft import Row
from corrigo.synth.generation import sample_attempt, sampling_key
from corrigo.synth.kit import Kit

# An attempt that a lower limit cut off counts as missing. Its successor takes over its id.
_PROBLEMS_SHORT_OF_SAMPLES = """
WITH held AS (
    SELECT problem_id, list(sample_index) AS indexes FROM attempts
    WHERE purpose = 'plain' AND sampling = $sampling AND sample_index < $samples
      AND NOT (finish_reason = 'length' AND max_tokens < $max_tokens)
    GROUP BY problem_id
)
SELECT id AS subject_id, id AS problem_id, question, answer, coalesce(indexes, []) AS held
FROM scope LEFT JOIN held ON held.problem_id = scope.id
WHERE coalesce(len(indexes), 0) < $samples
ORDER BY source, line
"""


def run(build: Build) -> None:
    settings = build.recipe.generate
    assert settings is not None
    policy = build.models.identities["policy"]
    parameters = {
        "sampling": sampling_key(policy, build.recipe.task, settings.sampling()),
        "samples": settings.samples,
        "max_tokens": settings.max_tokens,
    }
    derive(
        build,
        Derivation(
            stage="generate",
            subjects=_PROBLEMS_SHORT_OF_SAMPLES,
            parameters=parameters,
            work=_sample,
        ),
    )


async def _sample(kit: Kit, recipe: Recipe, problem: Row) -> list[object]:
    assert recipe.generate is not None
    prompt = kit.task.prompt(problem["question"])
    samples = (
        sample_attempt(
            kit,
            problem_id=problem["problem_id"],
            prompt=prompt,
            gold=problem["answer"],
            index=index,
        )
        for index in range(recipe.generate.samples)
        if index not in problem["held"]
    )
    return list(await asyncio.gather(*samples, return_exceptions=True))
