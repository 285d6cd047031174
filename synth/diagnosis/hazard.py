"""Turn each step's signs into the chance that it is the first wrong one.

A step is wrong, if all before it are right, with a chance that is logistic in its signs. A long
run of steps that only plan or restate therefore costs little, whatever the style of the solution.
"""

import math
from collections.abc import Collection, Mapping, Sequence

# Fitted on the tuning half of MR-GSM8K by `python -m benchmarks.diagnosis_fit`.
WEIGHTS = {
    "false_equation": 1.8,
    "first_suspect": 1.16,
    "relabels": 1.07,
    "suspect": 0.89,
    "repairable": 0.77,
    "astray_later": 0.72,
    "skips_step": 0.72,
    "feeds_departure": 0.69,
    "other_operator": 0.68,
    "plans_astray": 0.67,
    "stops_short": 0.58,
    "changed_solution": 0.5,
    "same_topic": 0.45,
    "claims_answer": 0.42,
    "false_equation_later": 0.39,
    "infers": 0.39,
    "gives_answer": 0.37,
    "same_calculation_later": 0.31,
    "conversion": 0.24,
    "same_solution": 0.23,
    "coincidence": 0.22,
    "wrong_solution": 0.2,
    "algebra": 0.11,
    "leaves_route": 0.11,
    "unfounded": 0.11,
    "right_solution": 0.05,
    "goes_past_gold": -0.02,
    "same_result": -0.04,
    "bare_answer": -0.06,
    "concludes_short": -0.06,
    "dead_end": -0.06,
    "after_suspect": -0.07,
    "unfounded_in_algebra": -0.15,
    "same_calculation": -0.19,
    "astray": -0.38,
    "other_route": -0.4,
    "vindicated": -0.42,
    "leaves_out_quantity": -0.56,
    "after_false": -0.67,
    "restates_result": -0.68,
    "no_numbers": -0.69,
    "says_nothing": -0.8,
    "defines": -0.93,
    "restates_given": -0.94,
    "after_strong": -1.17,
    "step": -2.57,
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
