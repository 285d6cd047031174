"""What rollouts say of where an attempt's chance of success falls, and where to sample next.

The chance is a hidden Markov chain over a few levels. It wanders, up as well as down, and across
at most one step it takes its main fall. So noise and recoveries, which send a bisection into the
wrong half for good, only move some weight about.
"""

from collections.abc import Mapping
from functools import lru_cache
from math import comb

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Tallies = Mapping[int, tuple[int, int]]
"""Successes and tries by place. Place `k` is the prefix of `k` steps, and step `k` follows it."""

_LEVELS = np.array([0.02, 0.1, 0.2, 0.3, 0.42, 0.55, 0.68, 0.8, 0.9, 0.98])
# A fall is one of 20 points or more.
_FALLS = (_LEVELS[:, None] - _LEVELS > 0.19).astype(float)
_FALLS /= _FALLS.sum()
_LOW = _LEVELS <= 0.2
_NO_FALL = 0.2
# In a whole attempt, the expected moves to a neighbouring level and leaps to any other.
_DRIFTS, _LEAPS = 8.0, 0.1
_FEWEST_STEPS = 40


class Curve:
    def __init__(self, steps: int, tallies: Tallies, prior: Floats | None = None) -> None:
        """`prior` is, by step, the chance that it holds the fall if any does."""
        self._steps, self._tallies = steps, tallies
        self._prior = np.full(steps, 1 / steps) if prior is None else prior
        places = sorted({0, *tallies})
        weights = self._weights(self._seen(places)[None], places)[0]
        self.falls: Floats = weights[:-1] / weights.sum()
        """By step, the chance that it holds the fall. What is left of 1 is that none does."""

    def most_telling(self, rollouts: int) -> int:
        """The place where so many rollouts would say most about the fall, in expected bits."""
        shares, top = np.cumsum(self.falls) / self.falls.sum(), int(self.falls.argmax())
        around = (np.searchsorted(shares, [q - 0.1, q + 0.1]) for q in (0.25, 0.5, 0.75))
        offered = {top, top + 1, *(_roundest(int(low), int(high) + 1) for low, high in around)}
        candidates = sorted(place for place in offered if place < self._steps)
        places = sorted({0, *self._tallies, *candidates})
        outcomes = [comb(rollouts, won) * _chances(won, rollouts) for won in range(rollouts + 1)]
        gains = []
        for candidate in candidates:
            seen = np.tile(self._seen(places), (len(outcomes), 1, 1))
            seen[:, places.index(candidate)] *= np.array(outcomes, dtype=float)
            joint = self._weights(seen, places)
            joint = joint / joint.sum() + 1e-300
            gains.append(round((joint * np.log(joint / joint.sum(axis=1)[:, None])).sum(), 9))
        return candidates[int(np.argmax(gains))]

    def _seen(self, places: list[int]) -> Floats:
        """By place and level, how well that level explains the tally there."""
        won, tried = np.array([self._tallies.get(place, (0, 0)) for place in places]).T[..., None]
        logs = won * np.log(_LEVELS) + (tried - won) * np.log1p(-_LEVELS)
        seen: Floats = np.exp(logs - logs.max(axis=1, keepdims=True))
        return seen

    def _weights(self, seen: Floats, places: list[int]) -> Floats:
        """For each of several sets of evidence, the weight of a fall at each step, then of none."""
        moves, stretches = (
            _moves(self._steps),
            list(zip(places, [*places[1:], self._steps], strict=True)),
        )
        before, after = np.empty((2, len(seen), self._steps, len(_LEVELS)))
        ahead = np.ones((len(seen), len(_LEVELS)))
        behind = ahead * (1 - _LEVELS)  # The attempt ended wrong.
        for index, (start, end) in enumerate(stretches):
            ahead = ahead * seen[:, index]
            before[:, start:end] = (ahead @ moves[: end - start]).swapaxes(0, 1)
            ahead = ahead @ moves[end - start]
        for index, (start, end) in reversed(list(enumerate(stretches))):
            after[:, start:end] = (behind @ moves[: end - start][::-1]).swapaxes(0, 1)
            behind = behind @ moves[end - start] * seen[:, index]
        after[:, -1] = 1  # If the last step is the fall, that is why it did.
        falls = (1 - _NO_FALL) * self._prior * (before @ _FALLS * after).sum(axis=2)
        # The whole attempt is wrong, so with no fall its chance has dwindled away.
        return np.column_stack([falls, _NO_FALL * ahead[:, _LOW].mean(axis=1)])


def _chances(won: int, tried: int) -> Floats:
    chances: Floats = _LEVELS**won * (1 - _LEVELS) ** (tried - won)
    return chances


def _roundest(low: int, high: int) -> int:
    """The place in this range that most powers of two divide.

    Attempts that start alike then probe the same prefixes, and the journal answers all but one.
    """
    return max(range(low, high + 1), key=lambda place: place & -place)


@lru_cache(maxsize=32)
def _moves(steps: int) -> Floats:
    """By distance, the chances of going from each level to each other. They are symmetric."""
    apart = abs(np.arange(len(_LEVELS))[:, None] - np.arange(len(_LEVELS)))
    one = (_DRIFTS / 2 * (apart == 1) + _LEAPS / len(_LEVELS)) / max(steps, _FEWEST_STEPS)
    rates, shapes = np.linalg.eigh(one + np.diag(1 - one.sum(axis=1)))
    powers: Floats = (shapes * rates ** np.arange(steps + 1)[:, None, None]) @ shapes.T
    return powers.clip(min=0)
