"""Fit the locators' weights and calibration on the tuning halves of the labelled sets."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, cast
from unittest import mock

import numpy as np
from scipy.optimize import minimize

from benchmarks.harness import arguments
from benchmarks.labelled_steps import (
    Labelled,
    bigbench_mistake,
    mr_ben,
    mr_gsm8k,
    restyled,
    with_siblings,
    without_reference,
)
from corrigo.storage.ids import digest
from corrigo.synth.diagnosis.calibration import RECORD, TRUSTED
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.maths.locate import arithmetic, reference
from corrigo.synth.tasks.maths.locate.hazard import WEIGHTS, first_error_chances
from corrigo.synth.tasks.maths.locate.reference import examine

Example = tuple[list[set[str]], int]
_PENALTY = 2.0
_FOLDS = 40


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


def record(data: Path, folds: Sequence[dict[str, float]]) -> dict[str, tuple[int, int]]:
    """How each kind of evidence fares, under weights that were fitted without the problem.

    `reference` is counted only where `arithmetic` is unsure, since a build asks it only there. A
    solution that is tried with several guides counts once for a kind.
    """
    plain = _tuning(mr_gsm8k(data))
    others = [*_tuning(mr_ben(data)), *_tuning(bigbench_mistake(data))]
    others += _tuning(mr_ben(data, values_as_golds=True))
    guided = [*plain, *with_siblings(data, plain)]
    guided += [*map(without_reference, plain), *map(restyled, guided)]
    hits: dict[str, dict[str, bool]] = defaultdict(dict)

    def count(locator: Any, row: Labelled) -> None:
        if finding := asyncio.run(locator.locate(cast(Kit, None), row.case)):
            kind = finding.evidence["kind"]
            hits[kind].setdefault(row.origin or row.case.attempt.id, finding.step == row.step)

    def counted() -> dict[str, tuple[int, int]]:
        return {kind: (sum(of.values()), len(of)) for kind, of in sorted(hits.items())}

    for row in (*plain, *others):
        count(arithmetic, row)
    with mock.patch.dict(RECORD, counted(), clear=True):
        for row in (*guided, *others):
            slip = asyncio.run(arithmetic.locate(cast(Kit, None), row.case))
            if not slip or slip.confidence < TRUSTED:
                with mock.patch.dict(WEIGHTS, folds[_fold(row)], clear=True):
                    count(reference, row)
    return counted()


def _tuning(rows: Iterable[Labelled]) -> list[Labelled]:
    return [row for row in rows if row.for_tuning and row.step is not None]


def _fold(row: Labelled) -> int:
    return int(digest(row.case.question), 16) % _FOLDS


def main() -> None:
    data = arguments(__doc__).parse_args().data
    plain = _tuning(mr_gsm8k(data))
    rows = [*plain, *map(restyled, plain)]
    examples = [([c.signs for c in examine(row.case)[2]], row.step or 0) for row in rows]
    folds = [
        fit([example for row, example in zip(rows, examples, strict=True) if _fold(row) != fold])
        for fold in range(_FOLDS)
    ]
    hits = sum(
        np.argmax(first_error_chances(signs, folds[_fold(row)])) == label
        for row, (signs, label) in zip(plain, examples, strict=False)
    )
    print(f"# Cross-validated: {hits / len(plain):.1%}")
    print("WEIGHTS =", dict(sorted(fit(examples).items(), key=lambda item: -item[1])))
    print("RECORD =", record(data, folds))


if __name__ == "__main__":
    main()
