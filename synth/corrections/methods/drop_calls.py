"""Rollback for a right trace: take out the turns whose calls gained nothing."""

from corrigo.storage.records.corrections import Family
from corrigo.synth.corrections import turns
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal, Rejected
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.episode import NO_CALLS_LEFT
from corrigo.synth.tasks.trace import as_turns
from corrigo.synth.tools.rollback.splicing import without_mentions

# Two calls with their outputs, and the answer.
_TAKES = f"attempt.verdict = 'correct' AND len(attempt.turns) >= 5 AND {turns.LIVE}"
# Calls that do different things can share a short output, such as "Done."
_LONGEST_RECEIPT = 200


@method(Family.ROLLBACK, needs="tools", takes=_TAKES, asks={})
async def drop_calls(kit: Kit, case: Case, retry: int) -> Outcome:
    wasted = [index for index in range(len(case.exchanges)) if _is_wasted(case, index)]
    if retry or not wasted:
        return None
    before = case.exchanges[: wasted[0]]
    rest = [
        without_mentions(exchange, case.problem.question)
        for index, exchange in enumerate(case.exchanges)
        if index > wasted[0] and index not in wasted
    ]
    segments = (*turns.kept(before, case), *as_turns(rest))
    if fault := turns.failure_in(rest, segments):
        return fault
    if turns.stall_in([*before, *rest]) is not None:
        return Rejected("execution", "it answers after a call that came to nothing", segments)
    if not await turns.replays(kit, case, [*before, *rest], len(before)):
        return Rejected("replay", "without the wasted calls, an output is not the same", segments)
    return Proposal(segments, evidence={"removed_turns": wasted})


def _is_wasted(case: Case, index: int) -> bool:
    """A call that was not run, was refused as a repeat, or brought what the trace already had."""
    this = case.exchanges[index]
    for earlier in case.exchanges[:index]:
        is_repeat = turns.same_calls(earlier, this)
        if is_repeat and this.failed and not earlier.failed:
            return True
        if this.output == earlier.output and (is_repeat or len(this.output) > _LONGEST_RECEIPT):
            return True
    return NO_CALLS_LEFT in this.output
