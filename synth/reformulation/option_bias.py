"""Ways to pick an option without reading the question, and a draw that defeats them all."""

import functools
import random
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from corrigo.synth.reformulation.forms import Form

_ROUNDS = 150


def blind_hits(options: Sequence[Form]) -> list[float]:
    """For each blind rule, the chance that it picks the first option. It breaks ties at random.

    The rules are: each rank by size, and the most and the least long, round, typical and central.
    """
    values = [option.value for option in options]
    sizes: list[Any] = [_numbers(option) for option in options]
    off_centre = [0.0] * len(options)
    if known := [float(value) for value in values if value is not None] * (None not in values):
        sizes, off_centre = known, [abs(value - sum(known) / len(known)) for value in known]
    smaller, equal = sum(size < sizes[0] for size in sizes), sizes.count(sizes[0])
    hits = [(smaller <= rank < smaller + equal) / equal for rank in range(len(options))]

    shared = Counter(trait for option in options for trait in _traits(option))
    measures: list[list[Any]] = [
        [len(str(option)) for option in options],
        [_roundness(option) for option in options],
        [_roundness(option)[0] for option in options],
        [sum(shared[trait] - 1 for trait in _traits(option)) for option in options],
        off_centre,
    ]
    for measure in measures:
        ties = measure.count(measure[0])
        hits += [(measure[0] == max(measure)) / ties, (measure[0] == min(measure)) / ties]
    return hits


def draw_fairly(sets: Sequence[Sequence[Form]], merits: Sequence[float], rng: random.Random) -> int:
    """Draw one set of options, the gold first in each, so that no blind rule beats chance.

    No single set can do that: some rule always picks its gold. So the sets are weighted, as near
    to their merits as may be, until each rule's expected score is down to chance.
    """
    excess = np.array([blind_hits(options) for options in sets]) - 1 / len(sets[0])
    penalties = np.zeros(excess.shape[1])
    for _ in range(_ROUNDS):
        scores = np.asarray(merits) - excess @ penalties
        weights = np.exp(scores - scores.max())
        weights /= weights.sum()
        penalties = np.maximum(penalties + 2 * (weights @ excess), 0)
    # Rounded, so that another machine's last digits do not draw another set.
    return rng.choices(range(len(sets)), weights.round(6).tolist())[0]


@functools.lru_cache(maxsize=4096)
def _numbers(form: Form) -> tuple[Fraction, ...]:
    return tuple(map(Fraction, form.numbers))


@functools.lru_cache(maxsize=4096)
def _roundness(form: Form) -> tuple[int, int]:
    """Trailing zeros less decimal places, and then multiples of five."""
    zeros = sum(
        -len(n.partition(".")[2]) if "." in n else len(n.lstrip("0")) - len(n.strip("0"))
        for n in form.numbers
    )
    return zeros, sum(number.endswith("5") for number in form.numbers)


def _traits(form: Form) -> list[object]:
    return [form.texts, *enumerate(form.numbers)]
