"""Pass rates and their uncertainty. The unit is the problem: its samples are not independent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, variance


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    low: float
    high: float


def pass_at_k(samples: int, successes: int, k: int) -> float:
    """The unbiased estimate of the chance that one of `k` tries succeeds."""
    return 1 - math.comb(samples - successes, k) / math.comb(samples, k)


def mean_rate(rates: Sequence[float], samples: int = 1) -> Estimate:
    """The mean of each problem's rate over `samples`, with a 95% interval.

    It is Wilson's, at the number of independent trials that would vary as much as these rates do.
    """
    mean, count, z = fmean(rates), len(rates), _z(0.95)
    spread = variance(rates) if count > 1 else 0
    trials = count * min(mean * (1 - mean) / spread, samples) if spread else count
    centre = (mean + z**2 / (2 * trials)) / (1 + z**2 / trials)
    margin = (
        z * math.sqrt(mean * (1 - mean) / trials + z**2 / (4 * trials**2)) / (1 + z**2 / trials)
    )
    return Estimate(
        mean, max(0.0, min(mean, centre - margin)), min(1.0, max(mean, centre + margin))
    )


def paired_gain(before: Sequence[float], after: Sequence[float], level: float = 0.95) -> Estimate:
    """The mean change in the same problems' rates.

    Half a problem gained and half a problem lost are added to the spread, after Agresti and Min, so
    that a few problems that all agree do not give an interval of no width.
    """
    changes = [new - old for old, new in zip(before, after, strict=True)]
    mean, count = fmean(changes), len(changes)
    squares = sum((change - mean) ** 2 for change in changes) + 1 + mean**2
    margin = _z(level) * math.sqrt(squares) / count
    return Estimate(mean, max(-1.0, mean - margin), min(1.0, mean + margin))


def _z(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)
