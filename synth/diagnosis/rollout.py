"""The `rollout` locator: bisect for the step after which the policy stops succeeding.

This is Math-Shepherd's step label (arXiv 2312.08935), found in log n prefixes.
"""

import asyncio
from dataclasses import replace

from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.synth.diagnosis.case import Case, Finding
from corrigo.synth.engines.protocol import Finish, Request
from corrigo.synth.kit import Kit
from corrigo.synth.task import chat
from corrigo.synth.tools.rollout import Rollout
from corrigo.synth.tools.traces import Exchange, as_turns, exchanges_of, own_words, resume_point

# A strong policy sometimes recovers from a bad prefix, so a rate that falls below this share of
# the last good one counts as a failure too.
_COLLAPSE = 0.25
# A policy can also fail from a sound prefix that merely takes a harder route.
_BEST_CONFIDENCE = 0.85


async def locate(kit: Kit, case: Case) -> Finding | None:
    if case.attempt.turns and (kit.task.tools is None or case.attempt.source is not None):
        return None  # It was made with tools that the policy does not have here.
    count, tries = len(case.steps), case.settings.rollouts
    # Keyed by the number of steps kept. The whole attempt is known to be wrong.
    successes = {0: await _successes(kit, case, 0), count: 0}
    good, bad = 0, count
    while bad - good > 1:
        middle = (good + bad) // 2
        successes[middle] = await _successes(kit, case, middle)
        if successes[middle] > _COLLAPSE * successes[good]:
            good = middle
        else:
            bad = middle
    before, after = successes[good], successes[bad]
    if not before:
        return None  # A policy that never succeeds says nothing about any step.
    by_chance = (1 - (before - after) / tries) ** tries
    outcome = f"{after} of {tries} do" if bad < count else "the answer is wrong"
    return Finding(
        step=good,
        confidence=_BEST_CONFIDENCE * (1 - by_chance) * (1 + before / tries) / 2,
        explanation=f"Before this step, {before} of {tries} continuations reach the right answer. "
        f"After it, {outcome}.",
        step_values=tuple(
            successes[kept] / tries if kept in successes else None for kept in range(1, count + 1)
        ),
        evidence={"rollouts": tries, "success_from_start": successes[0] / tries},
    )


async def _successes(kit: Kit, case: Case, kept: int) -> int:
    attempt = case.attempt
    prefix = attempt.before(kept) if kept else ""

    async def succeeds(sample: int) -> bool:
        request = kit.request(attempt.prompt, purpose="step_value", prefix=prefix, sample=sample)
        request = replace(request, messages=chat(attempt.prompt, attempt.system))
        text = await _finished(kit, attempt, request)
        if text is None:
            return False
        return (await kit.verifier.acheck(case.gold, text)).verdict == Verdict.CORRECT

    return sum(await asyncio.gather(*map(succeeds, range(case.settings.rollouts))))


async def _finished(kit: Kit, attempt: Attempt, request: Request) -> str | None:
    """The prefix and what the policy adds to it, unless that is cut off."""
    assert kit.policy is not None
    if kit.task.tools is None:
        completion = await kit.policy.complete(request)
        return request.prefix + completion.text if completion.finish is Finish.STOP else None
    exchanges = exchanges_of(attempt.turns) if attempt.turns else [Exchange(attempt.response)]
    rollout = Rollout(kit, request)
    turns = as_turns(await rollout.finish(*resume_point(exchanges, len(request.prefix))))
    return None if rollout.truncated else own_words("".join(t.text for t in turns), turns)
