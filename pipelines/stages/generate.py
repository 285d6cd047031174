"""Generate: sample the policy until each problem has its attempts."""

import asyncio

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.diagnosing.coverage import warn_if_no_locator_fits
from corrigo.pipelines.stages.importing.tally import counted
from corrigo.pipelines.stages.overrides import apply_to_samples
from corrigo.pipelines.stale.derived_rows import remove_attempts
from corrigo.storage.draft import Row
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import load
from corrigo.synth.generation import GenerateSettings, sample_attempt, sampling_key
from corrigo.synth.kit import Kit

_OURS = "purpose = 'plain' AND sampling = $sampling AND variant_id IS NULL"
# An attempt that a lower limit cut off counts as missing. Its successor takes over its id.
_WANTED = f"""
WITH held AS (
    SELECT problem_id, list(sample_index ORDER BY sample_index) AS indexes,
           count_if(sample_index < $fewest) AS first,
           count_if(sample_index < $fewest AND verdict = 'correct') AS first_solved,
           count_if(sample_index < $usual) AS usual,
           count_if(sample_index < $usual AND verdict = 'correct') AS usual_solved
    FROM attempts
    WHERE {_OURS} AND NOT (finish_reason = 'length' AND max_tokens < $max_tokens)
    GROUP BY problem_id
)
SELECT scope.*, coalesce(indexes, []) AS indexes,
       CASE WHEN coalesce(first, 0) < $fewest OR first_solved = $fewest THEN $fewest
            WHEN usual < $usual OR usual_solved = 0 THEN $usual
            ELSE $most END AS wanted
FROM scope LEFT JOIN held ON held.problem_id = scope.id
"""
_PROBLEMS_SHORT_OF_SAMPLES = f"""
SELECT *, id AS subject_id, id AS problem_id,
       list_filter(range(wanted), lambda i: NOT list_contains(indexes, i)) AS missing
FROM ({_WANTED}) WHERE len(missing) > 0
ORDER BY source, line, id
"""
_SURPLUS = f"""
SELECT attempts.id FROM attempts JOIN ({_WANTED}) AS problem ON problem.id = problem_id
WHERE {_OURS} AND sample_index >= wanted
"""
_SAMPLED_ALIKE = """
SELECT count(*) >= 10 AND bool_and(alike) FROM (
    SELECT min(hash(response)) = max(hash(response)) AS alike FROM attempts
    WHERE purpose = 'plain' AND sampling = $sampling AND completion_tokens >= 20
    GROUP BY problem_id HAVING count(*) > 1
)
"""


def run(build: Build) -> None:
    settings = build.recipe.generate
    assert settings is not None
    warn_if_no_locator_fits(build)
    work, generated = next_round(build), build.models.generated_tokens()
    for _ in set(settings.rounds()):
        derive(build, work)
    if (surplus := build.draft.arrow(_SURPLUS, **work.parameters)).num_rows:
        remove_attempts(build.draft, surplus)
        build.progress.note(f"superseded: {counted(surplus.num_rows, 'attempt')} beyond `samples`")
    apply_to_samples(build)
    if (
        build.models.generated_tokens() > generated
        and settings.temperature > 0
        and build.draft.value(_SAMPLED_ALIKE, **work.parameters)
    ):
        build.progress.warn(
            "All samples of each problem are identical, so pass rates mean little. The server may "
            "be ignoring `temperature` and `seed`, or answering from a cache."
        )


def next_round(build: Build, settings: GenerateSettings | None = None) -> Derivation:
    """The problems that lack samples, each with the sample indexes that are `missing`."""
    settings = settings or build.recipe.generate
    assert settings is not None
    policy = build.models.identities["policy"]
    return Derivation(
        stage="generate",
        subjects=_PROBLEMS_SHORT_OF_SAMPLES,
        parameters={
            "sampling": sampling_key(policy, build.recipe.task, settings.sampling()),
            "max_tokens": settings.max_tokens,
            **dict(zip(("fewest", "usual", "most"), settings.rounds(), strict=True)),
        },
        work=_sample,
    )


async def _sample(kit: Kit, recipe: Recipe, row: Row) -> list[object]:
    problem = load(Problem, row)
    samples = (sample_attempt(kit, problem, index=index) for index in row["missing"])
    return list(await asyncio.gather(*samples, return_exceptions=True))
