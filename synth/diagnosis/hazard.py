"""Turn each step's signs into the chance that it is the first wrong one.

A step is wrong, if all before it are right, with a chance that is logistic in its signs. A long
run of steps that only plan or restate therefore costs little, whatever the style of the solution.
"""

import math
from collections.abc import Collection, Mapping, Sequence

# Fitted on the tuning half of MR-GSM8K by `python -m benchmarks.diagnosis_fit`.
WEIGHTS = {
    "step": -3.0,
    "false_equation": 4.0,
    "astray": 3.5,
    "dead_end": 2.0,
    "unfounded": 3.0,
    "unfounded_in_algebra": 2.0,
    "gives_answer": 2.0,
    "bare_answer": 2.0,
    "other_route": 1.0,
}


def first_error_chances(
    signs: Sequence[Collection[str]], weights: Mapping[str, float] = WEIGHTS
) -> list[float]:
    """They sum to 1, since the attempt is known to be wrong somewhere."""
    chances, survival = [], 1.0
    for names in signs:
        score = math.fsum([weights["step"], *(weights.get(name, 0.0) for name in names)])
        hazard = 1 / (1 + math.exp(-score))
        chances.append(survival * hazard)
        survival *= 1 - hazard
    return [chance / (1 - survival) for chance in chances]
