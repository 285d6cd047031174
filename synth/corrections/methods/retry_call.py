"""CLEANER on a live rollout: show the error, sample a retry, and go on as if it came first."""

from collections.abc import AsyncIterator, Sequence

from corrigo.storage.records.corrections import Family
from corrigo.storage.records.segments import Origin
from corrigo.synth.corrections import turns
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.new_calls import policy_turn, teacher_call
from corrigo.synth.corrections.proposal import Proposal, Rejected
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.trace import HAS_FAILED_CALL, Exchange, reply
from corrigo.synth.tools.rollback.splicing import Splice, evidence_of, segments_of, splice
from corrigo.synth.tools.rollback.state import Entangled

_GIVES_UP = "attempt.verdict = 'no_answer' AND attempt.turns IS NOT NULL"


@method(
    Family.ROLLBACK,
    needs="tools",
    takes=f"({HAS_FAILED_CALL} OR {_GIVES_UP}) AND {turns.LIVE}",
    asks={"policy": ["correct_tool_retry"]},
)
async def retry_call(kit: Kit, case: Case, retry: int) -> Outcome:
    first = _first_to_retry(case)
    return None if first is None else await retried(kit, case, retry, first)


async def retried(
    kit: Kit, case: Case, retry: int, first: int, *, error_stays: bool = False
) -> Proposal | Rejected:
    """The trace with a new call in turn `first`, and in each later turn whose call fails.

    If the first `error_stays` in the row, its retry may use what it says.
    """
    rollout, trace = turns.rollout_for(kit, case, retry), case.exchanges[: first + 1]
    splices: dict[int, Splice] = {}
    while trace[-1].replies:
        if trace[-1].failed or not splices:
            mended = await _mend(
                kit, case, retry, trace[:-1], trace[-1], error_stays and not splices
            )
            if mended is None:
                return Rejected("retries", "no retry gave a new call that runs")
            splices[len(trace) - 1], trace[-1] = mended
        trace.append(await rollout.step(trace))
    segments = segments_of(trace, splices)
    proposal = Proposal(segments, truncated=rollout.truncated, evidence=evidence_of(splices))
    # With no error to point at the call, the fault may lie before it.
    return turns.failure_in(trace[first:], segments) or (
        proposal if case.exchanges[first].failed else proposal.with_prefix_masked()
    )


def _first_to_retry(case: Case) -> int | None:
    """The first call that failed, or else the one after which the policy gave up."""
    called = {index: exchange for index, exchange in enumerate(case.exchanges) if exchange.calls}
    failed = [index for index, exchange in called.items() if exchange.failed]
    like_last = (i for i, one in called.items() if turns.same_calls(one, called[max(called)]))
    return min(failed or like_last, default=None)


async def _mend(
    kit: Kit, case: Case, sample: int, before: Sequence[Exchange], failed: Exchange, stays: bool
) -> tuple[Splice, Exchange] | None:
    async for said, origin in _retries(kit, case, sample, before, failed):
        answered = Exchange(said, (reply("", failed.replies[-1].role),))
        made = splice(before, [failed], [answered], case.problem.question, origin)
        if isinstance(made, Entangled):
            continue
        # It is run where it will stand, so nothing that the failed call made can help it.
        new = await turns.rollout_for(kit, case, sample).run(before, made.said)
        hinted = not stays and turns.hint_taken(kit, case, before, [failed], new)
        if not hinted and not turns.fault_of_call(case, before, failed, new):
            return made, new
    return None


async def _retries(
    kit: Kit, case: Case, sample: int, before: Sequence[Exchange], failed: Exchange
) -> AsyncIterator[tuple[str, Origin]]:
    """The policy's three, and then the teacher's: a model learns best from its own words."""
    shown = [*before, failed]
    free, afresh = (shown, "", False), (before, "", True)
    nudged = shown, kit.prompts.render("correct_tool_retry"), True
    # A small model mostly copies a failed call that it is shown, so later tries begin without it.
    ways = [afresh, afresh, nudged] if sample else [free, nudged, afresh]
    for number, (history, note, must_call) in enumerate(ways, 1):
        said, is_call = await policy_turn(
            kit, case, history, sample, note=note, retry=number, must_call=must_call
        )
        if is_call:
            yield said, Origin.POLICY
    if kit.teacher and (call := await teacher_call(kit, case, before, failed, None, sample)):
        yield call, Origin.TEACHER
