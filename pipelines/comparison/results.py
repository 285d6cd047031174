"""An arm's result over its seeds, paired with that of `plain` and of `base`."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import NormalDist, fmean, stdev
from typing import Any

from corrigo.pipelines.comparison.settings import BASE, PLAIN
from corrigo.storage.records.training import Run, Score
from corrigo.synth.pass_rates import mean_rate
from corrigo.train import metrics

NO_DIFFERENCE = "no difference shown"
_Z_95, _Z_POWER = NormalDist().inv_cdf(0.975), NormalDist().inv_cdf(0.8)
_USUAL_DISAGREEMENT = 0.2


def detectable_gain(problems: int) -> float:
    """The gain that shows four times in five, if two arms disagree on a fifth of the problems."""
    return (_Z_95 + _Z_POWER) * math.sqrt(_USUAL_DISAGREEMENT / problems)


def pooled(runs: Sequence[Run]) -> tuple[Score, ...]:
    samples: Counter[str] = Counter()
    successes: Counter[str] = Counter()
    for score in (score for run in runs for score in run.scores or ()):
        samples[score.problem_id] += score.samples
        successes[score.problem_id] += score.successes
    return tuple(Score(problem_id=p, samples=n, successes=successes[p]) for p, n in samples.items())


def result_of(arm: str, evaluations: Mapping[str, Sequence[Run]]) -> dict[str, Any]:
    """`evaluations` holds each arm's runs, in the order of their seeds."""
    runs = evaluations[arm]
    scores, sizes = pooled(runs), [len(run.scores or ()) for run in runs]
    rate = mean_rate([score.successes / score.samples for score in scores])
    result: dict[str, Any] = {"problems": len(scores), "seeds": len(runs)}
    result |= {"pass@1": rate.value, "pass@1_low": rate.low, "pass@1_high": rate.high}
    for key in ("mean_tokens", "truncated", "no_answer"):
        result[key] = fmean([json.loads(run.metrics)[key] for run in runs], sizes)
    result |= _tool_use([json.loads(run.metrics) for run in runs], sizes)
    if arm != BASE:
        result["over_base"] = _paired(evaluations[BASE], runs)
    if arm != PLAIN:
        result["over_plain"] = _paired(evaluations[PLAIN], runs)
        unsolved = {s.problem_id for s in pooled(evaluations[BASE]) if not s.successes}
        hard = [score for score in scores if score.problem_id in unsolved]
        result["over_plain_on_unsolved"] = metrics.compare(pooled(evaluations[PLAIN]), hard)
    return result


def _tool_use(measured: Sequence[Mapping[str, Any]], sizes: Sequence[int]) -> dict[str, float]:
    """Each rate over all seeds, weighted by what it is a rate of."""
    bases = {"failed_calls": "calls", "recovered": "stumbled"}
    rates = {}
    for key in metrics.TOOL_RATES:
        if held := [(m, size) for m, size in zip(measured, sizes, strict=True) if key in m]:
            weights = [size * (m[bases[key]] if key in bases else 1) for m, size in held]
            rates[key] = fmean([m[key] for m, _ in held], weights)
    return rates


def _paired(before: Sequence[Run], after: Sequence[Run]) -> dict[str, Any]:
    """The interval is over problems, or over seeds where those vary more."""
    found: dict[str, Any] = metrics.compare(pooled(before), pooled(after))
    seeds = max(len(before), len(after))
    if seeds > 1:
        pairs = (([before[i % len(before)]], [after[i % len(after)]]) for i in range(seeds))
        each: list[Any] = [metrics.compare(pooled(one), pooled(other)) for one, other in pairs]
        margin = _Z_95 * stdev(seed["gain"] for seed in each) / math.sqrt(seeds)
        found["gain_low"] = max(-1.0, min(found["gain_low"], found["gain"] - margin))
        found["gain_high"] = min(1.0, max(found["gain_high"], found["gain"] + margin))
    low, high = found["gain_low"], found["gain_high"]
    return found | {"outcome": "better" if low > 0 else "worse" if high < 0 else NO_DIFFERENCE}
