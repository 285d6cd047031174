"""The `likelihood` locator: where the policy comes to prefer the attempt's answer to the gold.

After each step the policy is cued to answer at once, and both answers are scored. Nothing is
generated, and an engine with a prefix cache reads the attempt only once.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from math import exp, log1p

from corrigo.storage import spans
from corrigo.synth.diagnosis.calibration import confidence_of
from corrigo.synth.diagnosis.locator import Finding, Locator, WrongAttempt
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.task import chat

_CUE = "The final answer is \\boxed{"
# A longer gold is a text or a program, and no answer that a model could give at once.
_LONGEST_ANSWER = 200
# A longer attempt is probed at so many places, and then again within the stretch that falls.
_PROBES = 24
# In nats. Beyond this the policy has made up its mind, and the margin is noise.
_SURE = 12.0
_LEAST_FALL = 0.5
# An error shows only as its result comes out, so the first sizeable fall is taken, not the largest.
_SIZEABLE = 0.2


async def locate(kit: Kit, case: WrongAttempt) -> Finding | None:
    if not 0 < len(case.gold) <= _LONGEST_ANSWER:
        return None
    margins: dict[int, float] = {}
    start, end = 0, len(case.steps)
    while not margins or end - start > 1:
        places = sorted({start + (end - start) * n // _PROBES for n in range(_PROBES + 1)})
        new = [place for place in places if place not in margins]
        # The longest goes first, so that the rest find their prefixes in the cache.
        found = await asyncio.gather(*(_margin(kit, case, place) for place in reversed(new)))
        margins.update(zip(reversed(new), found, strict=True))
        falls = lasting_falls([margins[place] for place in places])
        if max(falls) < _LEAST_FALL and end - start == len(case.steps):
            return None
        first = next(i for i, fall in enumerate(falls) if fall >= _SIZEABLE * max(falls))
        start, end = places[first], places[first + 1]
    chances = {place: round(1 / (1 + exp(-margin)), 4) for place, margin in margins.items()}
    kind = "fall in likelihood"
    return Finding(
        step=start,
        confidence=confidence_of(kind),
        explanation="Made to answer at once, the policy gives the right answer a chance of "
        f"{chances[start]:.0%} against the attempt's before this step, and {chances[end]:.0%} "
        "after it.",
        step_values=tuple(chances.get(place + 1) for place in range(len(case.steps))),
        evidence={"kind": kind},
    )


def lasting_falls(margins: Sequence[float]) -> list[float]:
    """Between each margin and the next, the fall that no later one makes good."""
    best_ahead = list(accumulate(reversed(margins), max))[::-1]
    return [before - after for before, after in pairwise(best_ahead)]


async def _margin(kit: Kit, case: WrongAttempt, kept: int) -> float:
    """The log-odds of the gold against the attempt's answer, or against all others."""
    assert kit.policy is not None
    attempt = case.attempt
    prefix = attempt.before(kept).rstrip() if kept else ""
    thinks = spans.thinks(attempt.response)
    if thinks:
        marks = spans.marks_in(attempt.response)
        prefix = spans.missing_opening(attempt.response) + prefix if prefix else marks.opening
    if thinks and spans.ends_in_thought(prefix):
        prefix += marks.closing
    elif prefix:
        prefix += "\n\n"
    request = replace(
        kit.request(attempt.prompt, purpose="score", prefix=prefix + _CUE),
        messages=chat(attempt.prompt, attempt.system),
        thinking=thinks,
    )
    answers = filter(None, (case.gold, attempt.answer))
    scores = await asyncio.gather(*(kit.policy.score(request, f"{one}}}") for one in answers))
    gold, *own = (sum(each.logprobs) for each in scores)
    return max(-_SURE, min(gold - (own[0] if own else _log_of_the_rest(gold)), _SURE))


def _log_of_the_rest(logprob: float) -> float:
    return log1p(-min(exp(logprob), 1 - 1e-9))


LOCATOR = Locator(
    "likelihood",
    locate,
    cost=10,
    needs="policy",
    uses_gold=True,
    is_calibrated=False,
)
