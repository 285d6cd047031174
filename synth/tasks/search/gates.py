"""What a search trace must pass to be trained on: gates for corrections, flags for attempts."""

from collections.abc import Sequence
from dataclasses import replace

from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Kind, Segment
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.proposal import Proposal
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.doubts import Doubt
from corrigo.synth.tasks.episode import Rollout
from corrigo.synth.tasks.search.evidence import Evidence, own_words
from corrigo.synth.tasks.trace import Exchange, exchanges_of

# The gold can turn up by chance in a passage that nothing ties to the question.
_SKIPS_A_HOP = "it never retrieved one of the question's supporting passages"


class SearchCase(Case):
    def is_settled_before(self, turn: int) -> bool:
        whole = Evidence.of(self.problem, self.attempt)
        return replace(whole, trace=whole.trace[:turn]).is_complete


async def grounded(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    """Nothing that is trained holds a fact before the question or a result does."""
    evidence = Evidence.of(case.problem, case.attempt, proposal.segments)
    if fault := _early_fact(evidence, proposal.segments):
        return fault
    if proposal.finished and not evidence.has_the_answer:
        return "nothing that it retrieved supports its answer"
    if proposal.finished and not evidence.is_complete:
        return _SKIPS_A_HOP
    return None


async def real_results(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    """Each stored result is what the tool gives for that call, after the calls before it."""
    trace = exchanges_of(proposal.segments)
    # Another harness's tool cannot be run again, so its log is the word on what it gave.
    logged = [_asked_and_given(e) for e in case.exchanges if case.attempt.source]
    for turn, exchange in enumerate(trace):
        if not exchange.replies or _asked_and_given(exchange) in logged:
            continue
        if kit.policy is None or not exchange.calls:
            return f"turn {turn} holds a result that no search gave"
        rollout = Rollout(kit, kit.continuation(case.attempt, "", 0), case.problem)
        if (await rollout.run(trace[:turn], exchange.said)).output != exchange.output:
            return f"the result in turn {turn} is not what the tool returns"
    return None


def unsupported_answer(problem: Problem, attempt: Attempt, *_: int) -> Doubt | None:
    evidence = Evidence.of(problem, attempt)
    if evidence.has_the_answer:
        return None if evidence.is_complete else Doubt(f"The answer is right, but {_SKIPS_A_HOP}.")
    searched = any(exchange.calls for exchange in evidence.trace)
    why = "nothing that was retrieved supports it" if searched else "it came with no search"
    return Doubt(f"The answer is right, but {why}.")


def early_fact(problem: Problem, attempt: Attempt, *_: int) -> Doubt | None:
    evidence = Evidence.of(problem, attempt)
    fault = evidence.has_the_answer and _early_fact(evidence, attempt.turns or ())
    return Doubt(f"The answer is right, but {fault}.") if fault else None


def _early_fact(evidence: Evidence, segments: Sequence[Segment]) -> str | None:
    mistake = ""
    for at, segment in enumerate(segments):
        if segment.kind is Kind.TOOL_OUTPUT:
            continue
        text = own_words(segment.text)
        if segment.kind is Kind.ERROR:
            mistake = text
        elif segment.train:
            turn = sum(bool(exchange.replies) for exchange in exchanges_of(segments[:at]))
            # A reflection may quote the mistake that it takes back.
            quotable = mistake if segment.kind is Kind.REFLECTION else ""
            if fact := evidence.fact_from_nowhere(text, turn, quotable):
                return f"turn {turn} holds `{fact}` before any result does"
    return None


def _asked_and_given(exchange: Exchange) -> object:
    return [(call.name, call.arguments) for call in exchange.calls], exchange.output
