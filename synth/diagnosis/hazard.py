"""Turn each step's signs into the chance that it is the first wrong one.

A step is wrong, if all before it are right, with a chance that is logistic in its signs. A long
run of steps that only plan or restate therefore costs little, whatever the style of the solution.
"""

import math
from collections.abc import Collection, Mapping, Sequence

# Fitted on the tuning half of MR-GSM8K by `python -m benchmarks.diagnosis_fit`.
WEIGHTS = {
    "false_equation": 1.81,
    "first_suspect": 1.16,
    "relabels": 0.88,
    "suspect": 0.86,
    "repairable": 0.79,
    "feeds_departure": 0.7,
    "astray_later": 0.69,
    "other_operator": 0.67,
    "plans_astray": 0.67,
    "skips_step": 0.64,
    "changed_solution": 0.51,
    "same_topic": 0.45,
    "claims_answer": 0.44,
    "infers": 0.39,
    "false_equation_later": 0.37,
    "coincidence": 0.32,
    "gives_answer": 0.32,
    "same_calculation_later": 0.29,
    "same_solution": 0.26,
    "conversion": 0.23,
    "wrong_solution": 0.21,
    "same_result": 0.19,
    "stops_short": 0.15,
    "unfounded": 0.14,
    "leaves_route": 0.13,
    "algebra": 0.12,
    "right_solution": 0.08,
    "after_suspect": -0.02,
    "bare_answer": -0.06,
    "dead_end": -0.07,
    "goes_past_gold": -0.07,
    "unfounded_in_algebra": -0.14,
    "same_calculation": -0.16,
    "concludes_short": -0.21,
    "other_route": -0.32,
    "astray": -0.34,
    "leaves_out_quantity": -0.55,
    "vindicated": -0.55,
    "after_false": -0.66,
    "no_numbers": -0.69,
    "restates_result": -0.72,
    "says_nothing": -0.82,
    "defines": -0.94,
    "restates_given": -0.94,
    "after_strong": -1.16,
    "step": -2.58,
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
