"""Supersede the attempts that were sampled under another task or other settings.

Another model's attempts stay in use, as long as they answer the recipe's prompt.
"""

from dataclasses import replace

from corrigo.pipelines.build import Build
from corrigo.pipelines.stages.importing.tally import counted
from corrigo.pipelines.stale.derived_rows import NAMED, remove_attempts
from corrigo.storage import sql
from corrigo.storage.records import TABLES
from corrigo.storage.sql.query import readable_shards
from corrigo.synth.generation import sampling_key

_DROPPED = f"stage = 'generate' AND filter = 'superseded' AND {NAMED}"

# The policy's own samples come back from the journal if the edit is undone, so they are removed.
# The others could not be made again, and `rounds` compares those of a loop: a decision drops them.
_STALE_SAMPLES = f"""
WITH sampled AS (
    SELECT
        attempts.id, problem_id, purpose, ruled_by, sampling,
        (model, revision) IS NOT DISTINCT FROM ($model::TEXT, $revision::TEXT) AS own,
        purpose = 'plain' AND (
            system IS DISTINCT FROM $system::TEXT OR prompt <> question || $instruction
        ) AS other_task
    FROM attempts JOIN problems ON problems.id = problem_id
    WHERE sampling IS NOT NULL AND purpose IN ('plain', 'guided') AND {NAMED}
)
SELECT id, problem_id, other_task,
    own AND NOT $looped AND ruled_by IS DISTINCT FROM 'override' AS removable
FROM sampled WHERE other_task OR own AND NOT list_contains($samplings::TEXT[], sampling)
"""
_DECISIONS = """
SELECT id AS subject_id, problem_id, id AS attempt_id, 'generate' AS stage,
    'superseded' AS filter, false AS kept,
    if(other_task, 'It answers another prompt than the recipe asks.',
       'It was sampled under other settings than those of the recipe.') AS reason
FROM stale WHERE NOT removable
"""
_ROUNDS = """
SELECT count(*) > 0 AS looped, coalesce(max(round) FILTER (checkpoint IS NULL), 0) AS seeds
FROM ({runs}) WHERE loop IS NOT NULL AND stage = 'eval'
"""


def supersede_samples(build: Build) -> None:
    recipe, draft = build.recipe, build.draft
    assert draft.parent is not None
    runs = readable_shards(draft.store, draft.parent)["runs"]
    rounds = next(draft.rows(_ROUNDS.format(runs=sql.scan(draft.store, TABLES["runs"], runs))))
    model, revision, samplings = None, None, []
    if recipe.policy and recipe.generate:
        policy, sampling = build.models.identities["policy"], recipe.generate.sampling()
        model, revision = recipe.policy.model, policy.revision
        # A loop that does not train adds the samples of the next seed in each round.
        seeds = range(sampling.seed - rounds["seeds"], sampling.seed + rounds["seeds"] + 1)
        samplings = [sampling_key(policy, recipe.task, replace(sampling, seed=s)) for s in seeds]
        before = draft.parent.models.get("policy")
        if before and (before.model, before.revision) != (model, revision):
            build.progress.note("The policy has changed. Earlier models' attempts stay in use.")
    stale = draft.arrow(
        _STALE_SAMPLES,
        model=model,
        revision=revision,
        samplings=samplings,
        looped=rounds["looped"],
        system=recipe.task.system,
        instruction=recipe.task.prompt(""),
    )
    known = draft.arrow(f"SELECT subject_id FROM decisions WHERE {_DROPPED}")
    if not stale.num_rows and not known.num_rows:
        return
    if new := draft.value(
        "SELECT count(*) FROM stale WHERE id NOT IN (FROM known)", stale=stale, known=known
    ):
        build.progress.note(
            f"superseded: {counted(new, 'attempt')} sampled under another `task` or other settings"
        )
    draft.replace("decisions", _DROPPED, _DECISIONS, stale=stale)
    remove_attempts(draft, stale.filter(stale["removable"]))
