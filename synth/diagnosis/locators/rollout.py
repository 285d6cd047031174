"""The `rollout` locator: bisect for the step after which the policy stops succeeding.

This is Math-Shepherd's step label (arXiv 2312.08935), found in log n prefixes.
"""

import asyncio
from dataclasses import replace
from math import comb

from corrigo.storage import spans
from corrigo.storage.records.attempts import Verdict
from corrigo.synth.diagnosis.calibration import UNMEASURED
from corrigo.synth.diagnosis.locator import Finding, Locator, WrongAttempt
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.episode import run_episode
from corrigo.synth.tasks.task import chat

# A strong policy sometimes recovers from a bad prefix, so a rate that falls below this share of
# the last good one counts as a failure too.
_COLLAPSE = 0.25
_SIGNIFICANT = 0.05
# Below the surest rules, since a policy can also fail from a sound step that takes a harder route.
_CONFIRMED = 0.85


async def locate(kit: Kit, case: WrongAttempt) -> Finding | None:
    if case.attempt.turns and (kit.task.tools is None or case.attempt.source is not None):
        return None  # It was made with tools that the policy does not have here.
    count, tries = len(case.steps), case.settings.rollouts
    # Keyed by the number of steps kept. The whole attempt is known to be wrong.
    successes = {0: await _successes(kit, case, 0), count: 0}
    suspected = () if case.suspect is None else (case.suspect, case.suspect + 1)
    good, bad = 0, count
    while bad - good > 1:
        middle = next((kept for kept in suspected if good < kept < bad), (good + bad) // 2)
        successes[middle] = await _successes(kit, case, middle)
        if successes[middle] > _COLLAPSE * successes[good]:
            good = middle
        else:
            bad = middle
    before, after = successes[good], successes[bad]
    if not before:
        return None  # A policy that never succeeds says nothing about any step.
    confidence = UNMEASURED * (before - after) / tries
    evidence: dict[str, object] = {"rollouts": tries, "success_from_start": successes[0] / tries}
    # The search ends on some fall even where there is only noise, so new samples must show it too.
    if _is_a_fall(before, after, tries):
        again = [await _successes(kit, case, good, tries), 0]
        if bad < count:
            again[1] = await _successes(kit, case, bad, tries)
        evidence["second_test"] = again
        if _is_a_fall(again[0], again[1], tries):
            confidence = _CONFIRMED
    outcome = f"{after} of {tries} do" if bad < count else "the answer is wrong"
    return Finding(
        step=good,
        confidence=confidence,
        explanation=f"Before this step, {before} of {tries} continuations reach the right answer. "
        f"After it, {outcome}.",
        step_values=tuple(
            successes[kept] / tries if kept in successes else None for kept in range(1, count + 1)
        ),
        evidence=evidence,
    )


def _is_a_fall(before: int, after: int, tries: int) -> bool:
    """By Fisher's exact test, one-sided."""
    total = before + after
    as_uneven = sum(comb(tries, n) * comb(tries, total - n) for n in range(before, total + 1))
    return as_uneven / comb(2 * tries, total) <= _SIGNIFICANT


async def _successes(kit: Kit, case: WrongAttempt, kept: int, first_sample: int = 0) -> int:
    attempt = case.attempt
    prefix = attempt.before(kept) if kept else ""
    if prefix and not attempt.turns:
        prefix = spans.missing_opening(attempt.response) + prefix

    async def succeeds(sample: int) -> bool:
        request = kit.request(attempt.prompt, purpose="step_value", prefix=prefix, sample=sample)
        request = replace(request, messages=chat(attempt.prompt, attempt.system))
        episode = await run_episode(kit, case.problem, request, attempt.turns)
        return (await kit.verifier.rule(case.problem, episode)).verdict == Verdict.CORRECT

    samples = range(first_sample, first_sample + case.settings.rollouts)
    return sum(await asyncio.gather(*map(succeeds, samples)))


# Bisection over a solution of about eight steps tries three prefixes.
LOCATOR = Locator(
    "rollout",
    locate,
    cost=40,
    needs="policy",
    calls=lambda s: 3 * s.rollouts,
    basis=lambda s: s.rollouts,
    uses_gold=True,
)
