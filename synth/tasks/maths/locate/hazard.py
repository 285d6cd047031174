"""Turn each step's signs into the chance that it is the first wrong one.

A step is wrong, if all before it are right, with a chance that is logistic in its signs. A long
run of steps that only plan or restate therefore costs little, whatever the style of the solution.
"""

import math
from collections.abc import Collection, Mapping, Sequence

# Fitted on the tuning half of MR-GSM8K by `python -m benchmarks.diagnosis_fit`.
WEIGHTS = {
    "false_equation": 2.0,
    "first_suspect": 1.5,
    "builds_on_departure": 1.23,
    "other_operator": 0.99,
    "relabels": 0.97,
    "astray_later": 0.9,
    "plans_astray": 0.9,
    "repairable": 0.88,
    "skips_step": 0.88,
    "misused": 0.84,
    "feeds_departure": 0.78,
    "mislabels": 0.75,
    "changed_solution": 0.64,
    "same_topic": 0.64,
    "infers": 0.56,
    "unlisted_result": 0.52,
    "same_calculation_later": 0.44,
    "same_solution": 0.44,
    "suspect": 0.44,
    "sole_claim": 0.42,
    "after_suspect": 0.37,
    "claims_answer": 0.37,
    "wrong_solution": 0.32,
    "algebra": 0.23,
    "gives_answer": 0.21,
    "leaves_route": 0.21,
    "coincidence": 0.2,
    "right_solution": 0.19,
    "unfounded": 0.15,
    "false_equation_later": 0.04,
    "same_result": -0.05,
    "goes_past_gold": -0.08,
    "bare_answer": -0.09,
    "unfounded_in_algebra": -0.19,
    "stops_short": -0.2,
    "same_calculation": -0.29,
    "dead_end": -0.33,
    "conversion": -0.38,
    "restates_result": -0.41,
    "astray": -0.45,
    "other_route": -0.54,
    "concludes_short": -0.58,
    "leaves_out_quantity": -0.67,
    "no_numbers": -0.68,
    "restates_given": -0.74,
    "says_nothing": -0.77,
    "after_false": -0.86,
    "vindicated": -0.86,
    "defines": -0.91,
    "answer_line": -0.93,
    "after_strong": -1.04,
    "step": -2.66,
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
