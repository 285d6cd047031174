"""What an evaluation measures, from each problem's verified samples."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.training import Score
from corrigo.synth.pass_rates import Estimate, mean_rate, paired_gain, pass_at_k
from corrigo.synth.tasks.trace import Exchange, exchanges_of
from corrigo.synth.verifier import Verifier

Samples = Sequence[Attempt]
TOOL_RATES = ("calls", "called", "failed_calls", "stumbled", "recovered")
_TAKES_BACK = re.compile(
    r"""(?:^|[.!?]\s+)(?:but\ |oh,?\ |no,\ )?(?:wait|hold\ on|hang\ on|oops|hmm|actually)\s*[,.:!]
    | \b(?:that|this|it|step|which)(?:\ is|\ was|'s|\ can't\ be|\ cannot\ be)
      \ (?:not\ right|not\ correct|wrong|incorrect|a\ mistake|a\ slip)
    | \b(?:isn't|doesn't\ look|can't\ be)\ right | \bon\ second\ thought | \bmy\ mistake
    | \b(?:I|we)(?:\ have|'ve)?\ (?:made\ (?:an?\ )(?:\w+\ )?(?:mistake|error|slip)|slipped
      |mis(?:read|calculated|counted|copied|understood))
    | \blet(?:\ me|'s)\ (?:redo|recheck|correct|fix|start\ (?:over|again)|try\ again)""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)


def takes_back(response: str) -> bool:
    """Whether its words, in English, question or withdraw something that it wrote."""
    return bool(_TAKES_BACK.search(response))


@dataclass(frozen=True, slots=True)
class ToolUse:
    """What one episode did with its tools."""

    calls: int
    failed: int
    stumbled: bool
    """Whether a call failed, in it or in the history that it was given."""
    correct: bool

    @classmethod
    def of(cls, exchanges: Sequence[Exchange], correct: bool, given: int = 0) -> Self:
        own = exchanges[given:]
        return cls(
            calls=sum(len(exchange.calls) for exchange in own),
            failed=sum(len(exchange.calls) for exchange in own if exchange.failed),
            stumbled=any(exchange.failed for exchange in exchanges),
            correct=correct,
        )


def tool_rates(uses: Sequence[ToolUse]) -> dict[str, float]:
    """A rate of nothing is left out: with no failed call, there is nothing to recover from."""
    calls, stumbled = sum(use.calls for use in uses), [use for use in uses if use.stumbled]
    rates = {"calls": calls / len(uses), "called": fmean(use.calls > 0 for use in uses)}
    rates |= {"stumbled": len(stumbled) / len(uses)}
    if calls:
        rates["failed_calls"] = sum(use.failed for use in uses) / calls
    if stumbled:
        rates["recovered"] = fmean(use.correct for use in stumbled)
    return rates


def score(samples: Samples) -> Score:
    correct = sum(sample.verdict is Verdict.CORRECT for sample in samples)
    return Score(problem_id=samples[0].problem_id, samples=len(samples), successes=correct)


def measure(problems: Sequence[Samples], verifier: Verifier) -> dict[str, float]:
    scores = [score(samples) for samples in problems]
    size = min(s.samples for s in scores)
    metrics: dict[str, float] = {"problems": len(scores), "samples": size}
    for k in sorted({size, *(2**power for power in range(size.bit_length()))}):
        rates = [pass_at_k(s.samples, s.successes, k) for s in scores]
        metrics |= _flat(f"pass@{k}", mean_rate(rates, size // k))
    metrics |= _flat("majority", mean_rate([_majority(samples, verifier) for samples in problems]))
    doubts = [[takes_back(sample.response) for sample in samples] for samples in problems]
    mended = [
        fmean(doubt and s.verdict is Verdict.CORRECT for doubt, s in zip(*pair, strict=True))
        for pair in zip(doubts, problems, strict=True)
    ]
    metrics |= _flat("reflection", mean_rate([fmean(each) for each in doubts], size))
    metrics |= _flat("self_correction", mean_rate(mended, size))
    everything = [sample for samples in problems for sample in samples]
    for verdict in (Verdict.TRUNCATED, Verdict.UNDECIDED, Verdict.NO_ANSWER):
        metrics[verdict.value] = fmean(sample.verdict is verdict for sample in everything)
    metrics["mean_tokens"] = fmean(sample.completion_tokens or 0 for sample in everything)
    if verifier.kind.task.tools:
        traces = ((exchanges_of(s.turns or ()), s.verdict is Verdict.CORRECT) for s in everything)
        metrics |= tool_rates([ToolUse.of(*trace) for trace in traces])
    return metrics


def compare(before: Sequence[Score], after: Sequence[Score]) -> dict[str, object]:
    """The change in pass@1 on the problems that both have, and those newly solved or unsolved."""
    earlier = {s.problem_id: s.successes / s.samples for s in before}
    later = {s.problem_id: s.successes / s.samples for s in after if s.problem_id in earlier}
    if not later:
        return {}
    gain = paired_gain([earlier[key] for key in later], list(later.values()))
    return {
        **_flat("gain", gain),
        "gained": [key for key, rate in later.items() if rate and not earlier[key]],
        "lost": [key for key, rate in later.items() if earlier[key] and not rate],
    }


def _majority(samples: Samples, verifier: Verifier) -> float:
    """The chance that the commonest answer is right, with a tie broken at random."""
    right = sum(sample.verdict is Verdict.CORRECT for sample in samples)
    rivals: dict[str, int] = {}
    for sample in samples if right else ():
        if sample.verdict in (Verdict.WRONG, Verdict.UNDECIDED) and (answer := sample.answer):
            same = next((r for r in rivals if r == answer or verifier.equal(r, answer)), answer)
            rivals[same] = rivals.get(same, 0) + 1
    if not right or right < max(rivals.values(), default=0):
        return 0.0
    return 1 / (1 + sum(votes == right for votes in rivals.values()))


def _flat(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
