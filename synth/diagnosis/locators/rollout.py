"""The `rollout` locator: find the step across which the policy stops succeeding.

This is Math-Shepherd's step label (arXiv 2312.08935), found by a Bayesian search of prefixes.
"""

import asyncio
from math import ceil, log2

import numpy as np

from corrigo.storage.records.attempts import Verdict
from corrigo.synth.diagnosis.calibration import UNMEASURED
from corrigo.synth.diagnosis.locator import Finding, Locator, WrongAttempt
from corrigo.synth.diagnosis.locators.curve import Curve, Floats
from corrigo.synth.generation import sampling_key
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.episode import run_episode

# The posterior at which the search stops, and the least at which its finding is trusted.
_SETTLED, _SURE = 0.95, 0.9
# Below the surest rules, since a policy can also fail from a sound step that takes a harder route.
_CONFIRMED = 0.85
# Where to look for a first success, as shares of the attempt: a good start can help a lot.
_SCOUTING = (0, 0.25, 0.5, 0, 0.75, 0.125)


async def locate(kit: Kit, case: WrongAttempt) -> Finding | None:
    if case.attempt.turns and (kit.task.tools is None or case.attempt.source is not None):
        return None  # It was made with tools that the policy does not have here.
    steps, batch = len(case.steps), ceil(case.settings.rollouts / 2)
    search, prior = _Search(kit, case), _prior(case)
    for share in _SCOUTING:
        if not search.has_succeeded:
            await search.sample(int(share * steps), batch)
    if not search.has_succeeded:
        return None  # A policy that never succeeds says nothing about any step.
    # Another locator's word steers the search, but only rollouts can end it or earn trust.
    while search.spent < most_rollouts(case.settings.rollouts, steps):
        if Curve(steps, search.tallies).falls.max() >= _SETTLED:
            break
        await search.sample(Curve(steps, search.tallies, prior).most_telling(batch), batch)
    falls = Curve(steps, search.tallies, prior).falls
    step = int(falls.argmax())
    return _finding(search, step, falls, float(Curve(steps, search.tallies).falls[step]))


def most_rollouts(rollouts: int, steps: int) -> int:
    """About what a bisection takes, with `rollouts` from each prefix and a second test."""
    return rollouts * max(ceil(log2(steps)) + 2, 7)


class _Search:
    def __init__(self, kit: Kit, case: WrongAttempt) -> None:
        assert kit.policy_identity is not None
        self._kit, self._case = kit, case
        self.outcomes: dict[int, list[bool]] = {}
        """By place, whether each sample reached the gold."""
        # The policy's other attempts at the problem are rollouts from the start, already paid for.
        is_own = case.attempt.sampling == sampling_key(kit.policy_identity, kit.task, kit.sampling)
        self._peers = [n < case.peers[0] for n in range(case.peers[1] * is_own)]

    @property
    def tallies(self) -> dict[int, tuple[int, int]]:
        known = self.outcomes | {0: self._peers + self.outcomes.get(0, [])}
        return {place: (sum(seen), len(seen)) for place, seen in known.items() if seen}

    @property
    def has_succeeded(self) -> bool:
        return any(won for won, _ in self.tallies.values())

    @property
    def spent(self) -> int:
        return sum(map(len, self.outcomes.values()))

    async def sample(self, place: int, count: int) -> None:
        seen = self.outcomes.setdefault(place, [])
        samples = range(len(seen), len(seen) + count)
        seen += await asyncio.gather(*(self._succeeds(place, sample) for sample in samples))

    async def _succeeds(self, place: int, sample: int) -> bool:
        kit, attempt, problem = self._kit, self._case.attempt, self._case.problem
        request = kit.continuation(attempt, attempt.before(place) if place else "", sample)
        episode = await run_episode(kit, problem, request, attempt.turns)
        return (await kit.verifier.rule(problem, episode)).verdict == Verdict.CORRECT


def _prior(case: WrongAttempt) -> Floats | None:
    """A locator that misses is mostly near, and mostly late."""
    if case.suspect is None:
        return None
    steps = len(case.steps)
    distance = np.arange(steps) - case.suspect
    near = 0.5 ** np.where(distance > 0, 2 * distance, -distance)
    prior: Floats = (1 - case.suspicion) * (0.25 * near / near.sum() + 0.75 / steps)
    prior[case.suspect] += case.suspicion
    # Even a locator that is certain leaves room to be overruled.
    return 0.9 * prior + 0.1 / steps


def _finding(search: _Search, step: int, falls: Floats, chance: float) -> Finding:
    tallies, steps = search.tallies, len(falls)
    if chance >= UNMEASURED:
        kind = "sure fall" if chance >= _SURE else "likely fall"
        before = tallies[max((place for place in tallies if place <= step), default=min(tallies))]
        after = next((tallies[place] for place in sorted(tallies) if place > step), None)
        outcome = "{} of {} do".format(*after) if after else "the answer is wrong"
        explanation = (
            f"Before this step, {before[0]} of {before[1]} continuations reach the right answer. "
            f"After it, {outcome}."
        )
    else:
        kind = "no single fall"
        won, tried = map(sum, zip(*tallies.values(), strict=True))
        explanation = (
            f"Rollouts show no single step that loses the answer: {won} of {tried} reach it, from "
            f"{len(tallies)} of the attempt's {steps} prefixes. This step is only the likeliest."
        )
    rates = {place: won / tried for place, (won, tried) in tallies.items()} | {steps: 0.0}
    return Finding(
        step=step,
        confidence=_CONFIRMED if chance >= _SURE else UNMEASURED * chance,
        explanation=explanation,
        step_values=tuple(rates.get(place + 1) for place in range(steps)),
        evidence={
            "kind": kind,
            "posterior": round(chance, 4),
            "rollouts": search.spent,
            "success_from_start": rates[0],
            "outcomes": search.outcomes.get(step, []),
        },
    )


LOCATOR = Locator(
    "rollout",
    locate,
    cost=40,
    needs="policy",
    # In a solution of about eight steps, a search settles in about half of its limit.
    calls=lambda s: most_rollouts(s.rollouts, 8) / 2,
    basis=lambda s: ["posterior", s.rollouts],
    uses_gold=True,
)
