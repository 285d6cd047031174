"""Try the locators against rollouts on a sample of the user's own wrong attempts."""

import asyncio
from dataclasses import replace

from corrigo.pipelines.build import Build
from corrigo.pipelines.derive import Derivation, derive
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.diagnosing.subjects import TABLES, WRONG, wrong_attempt
from corrigo.storage.draft import Row
from corrigo.storage.ids import digest
from corrigo.storage.records.diagnoses import LocatorTrial
from corrigo.synth.diagnosis.calibration import TRUSTED, share_right
from corrigo.synth.diagnosis.cascade import locators_for
from corrigo.synth.diagnosis.locators import rollout
from corrigo.synth.diagnosis.trials import try_out
from corrigo.synth.kit import Kit

# Attempts at one problem go wrong alike, so each problem gives one before any gives a second.
_SAMPLE = f"""{TABLES}
SELECT id FROM tried WHERE verdict = 'wrong' AND len(steps) > 0
ORDER BY row_number() OVER (PARTITION BY problem_id ORDER BY id), id LIMIT $size
"""
_OURS = "FROM locator_trials WHERE problem_id IN (SELECT id FROM scope)"
# A fall that is not sure counts too. Its errors can only lower a record, while the sure ones alone
# would be the easy attempts, and raise it.
_RECORDS = f"""
SELECT locator, kind, count(*) FILTER (step = fall) AS agreed, count(fall) AS tried,
    count(*) FILTER (is_sure AND step = fall) AS agreed_sure, count(*) FILTER (is_sure) AS sure
{_OURS} AND step IS NOT NULL GROUP BY ALL ORDER BY ALL
"""
_COSTS = f"""
SELECT locator, count(*) AS attempts, count(step) AS placed, count(*) FILTER (is_sure) AS sure,
    avg(prompt_tokens) AS read, avg(completion_tokens) AS written
{_OURS} GROUP BY ALL ORDER BY written, read, locator
"""

Record = list[tuple[str, str, int, int]]
"""Each locator and kind of evidence, with the findings that rollouts bore out and all tried."""


def calibrate(build: Build, basis: object, inputs: str) -> Record:
    """`basis` and `inputs` are what decides the findings of the locators and of rollouts."""
    settings, draft = build.recipe.diagnose, build.draft
    assert settings is not None
    if not settings.calibrate and not draft.shards.get("locator_trials"):
        return []
    sample = draft.arrow(_SAMPLE, size=settings.calibrate)["id"].to_pylist()
    derivation = Derivation(
        stage="calibrate",
        subjects=f"FROM ({WRONG}) WHERE id IN (SELECT unnest($sample::TEXT[]))",
        parameters={"sample": sample},
        work=_try_each,
        settings=basis,
        inputs=inputs,
        in_parts=True,
        owns={"locator_trials": "attempt_id"},
    )
    derive(build, derivation)
    records = list(draft.rows(_RECORDS))
    if sample:
        _report(build, records)
    return [(row["locator"], row["kind"], row["agreed"], row["tried"]) for row in records]


async def _try_each(kit: Kit, recipe: Recipe, row: Row) -> list[object]:
    case = wrong_attempt(recipe, row)
    others = [one for one in locators_for(case.settings, kit.kind) if one is not rollout.LOCATOR]
    # The yardstick gets twice the usual rollouts, and no hint from those that it measures.
    ample = case.settings.model_copy(update={"rollouts": 2 * case.settings.rollouts})
    trials = await asyncio.gather(
        *(try_out(kit, one, case) for one in others),
        try_out(kit, rollout.LOCATOR, replace(case, settings=ample)),
    )
    fall = trials[-1].finding
    return [
        LocatorTrial(
            id=digest("trial", case.attempt.id, locator.name),
            attempt_id=case.attempt.id,
            problem_id=case.problem.id,
            locator=locator.name,
            kind=trial.finding.kind if trial.finding else "",
            step=trial.finding.step if trial.finding else None,
            fall=fall.step if fall else None,
            is_sure=bool(fall and fall.confidence >= TRUSTED),
            prompt_tokens=trial.prompt_tokens,
            completion_tokens=trial.completion_tokens,
        )
        for locator, trial in zip([*others, rollout.LOCATOR], trials, strict=True)
    ]


def _report(build: Build, records: list[Row]) -> None:
    assert build.recipe.diagnose is not None
    locators = locators_for(build.recipe.diagnose, build.verifier.kind)
    rescaled = {one.name for one in locators if not one.is_calibrated}
    for cost in build.draft.rows(_COSTS):
        name = cost["locator"]
        kinds = [row for row in records if row["locator"] == name]
        agreed, tried, agreed_sure, sure = (
            sum(row[count] for row in kinds) for count in ("agreed", "tried", "agreed_sure", "sure")
        )
        text = f"calibrate: `{name}` places {cost['placed']} of {cost['attempts']} attempts"
        if name == rollout.LOCATOR.name:
            text += f", {cost['sure']} of them surely"
        elif tried:
            text += (
                f", and agrees with rollouts on {agreed} of {tried} ({agreed / tried:.0%}), or on "
                f"{agreed_sure} of {sure} where they are sure"
            )
        read, written = round(cost["read"]), round(cost["written"])
        text += f". An attempt takes {read:,} prompt tokens and {written:,} generated."
        for row in kinds if name in rescaled else ():
            share = share_right(row["agreed"], row["tried"])
            worth = "too few to go by" if share is None else f"confidence {share:.2f}"
            text += f' "{row["kind"]}": {row["agreed"]} of {row["tried"]}, {worth}.'
        build.progress.note(text)
