"""Fit the `reference` locator's weights on the tuning half of MR-GSM8K, and print them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize

from benchmarks.harness import arguments
from benchmarks.labelled_steps import mr_gsm8k, restyled
from corrigo.synth.diagnosis.hazard import first_error_chances
from corrigo.synth.diagnosis.reference import examine

Example = tuple[list[set[str]], int]
_PENALTY = 2.0
_FOLDS = 5


def fit(examples: Sequence[Example]) -> dict[str, float]:
    """Maximise the likelihood of the labelled steps, with an L2 penalty."""
    steps = [signs | {"step"} for solution, _ in examples for signs in solution]
    names = sorted(set().union(*steps))
    x = np.array([[name in signs for name in names] for signs in steps], float)
    owner = np.repeat(range(len(examples)), [len(solution) for solution, _ in examples])
    offset = np.array([i - label for solution, label in examples for i in range(len(solution))])

    def loss(weights: Any) -> tuple[float, Any]:
        score = x @ weights
        hazard, cost = 1 / (1 + np.exp(-score)), np.logaddexp(0, score)
        survival = np.exp(-np.bincount(owner, cost))
        value = cost[offset <= 0].sum() - score[offset == 0].sum() + np.log1p(-survival).sum()
        slope = hazard * (offset <= 0) - (offset == 0) + hazard * (survival / (1 - survival))[owner]
        return value + _PENALTY * weights @ weights / 2, x.T @ slope + _PENALTY * weights

    best = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    return {name: round(float(weight), 2) for name, weight in zip(names, best, strict=True)}


def main() -> None:
    data = arguments(__doc__).parse_args().data
    plain = [row for row in mr_gsm8k(data) if row.for_tuning and row.step is not None]
    styles = {
        style: [([c.signs for c in examine(row.case)[2]], row.step or 0) for row in rows]
        for style, rows in {"plain": plain, "restyled": list(map(restyled, plain))}.items()
    }
    hits = dict.fromkeys(styles, 0)
    for fold in range(_FOLDS):
        weights = fit([e for s in styles.values() for i, e in enumerate(s) if i % _FOLDS != fold])
        for style, examples in styles.items():
            for signs, label in examples[fold::_FOLDS]:
                hits[style] += int(np.argmax(first_error_chances(signs, weights)) == label)
    print("# Cross-validated:", {style: round(n / len(plain), 3) for style, n in hits.items()})
    weights = fit([example for examples in styles.values() for example in examples])
    print("WEIGHTS =", dict(sorted(weights.items(), key=lambda item: -item[1])))


if __name__ == "__main__":
    main()
