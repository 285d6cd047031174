"""Agent-R's splice on turns: a call that came to nothing stays in view, and a sound one follows.

A policy that gives up after such a call has no right sample that shows what to do instead.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from corrigo.storage.records.attempts import Verdict
from corrigo.storage.records.corrections import Family
from corrigo.storage.records.segments import Kind, Segment
from corrigo.synth.corrections import turns
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.methods.retry_call import retried, retry_call
from corrigo.synth.corrections.proposal import Proposal, Rejected
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.trace import Exchange, as_turns, exchanges_of


@method(Family.REFLECTION, needs="tools", takes=retry_call.takes)
async def recover(kit: Kit, case: Case, retry: int) -> Outcome:
    """The new turns are a right sample's, or else a retry's, which `retry_call` mostly shares."""
    stall = turns.stall_in(case.exchanges)
    if stall is None or case.attempt.verdict is Verdict.CORRECT:
        return None
    ways = [*_ways_on(case, stall)]
    if retry < len(ways):
        rest = ways[retry]
    else:
        again = await retried(kit, case, retry - len(ways), stall, error_stays=True)
        if isinstance(again, Rejected):
            return again
        rest = _from_turn(again.segments, stall)
        if again.truncated or not _is_way_on(case, stall, exchanges_of(again.segments)):
            return Rejected("retries", "the retry is no sound way on from this call", rest)
    segments = (*turns.kept(case.exchanges[: stall + 1], case), *rest)
    if not await turns.replays(kit, case, exchanges_of(segments), stall + 1):
        return Rejected("replay", "after the failed call, an output is not the same", segments)
    return Proposal(segments, evidence={"recovers": True}).with_prefix_masked()


def _ways_on(case: Case, stall: int) -> Iterator[tuple[Segment, ...]]:
    for sibling in case.siblings:
        trace = exchanges_of(sibling.turns or ())
        own = sibling.source is None and sibling.model == case.attempt.model
        if own and _is_way_on(case, stall, trace):
            yield as_turns(trace[stall:])


def _is_way_on(case: Case, stall: int, trace: Sequence[Exchange]) -> bool:
    """It parts from the attempt at the stall, with a sound call, and never stalls itself."""
    if not trace[stall:] or not trace[stall].calls or any(map(turns.is_fruitless, trace[stall:])):
        return False
    before, stalled = case.exchanges[:stall], case.exchanges[stall]
    return all(map(turns.same_calls, before, trace)) and not turns.fault_of_call(
        case, before, stalled, trace[stall]
    )


def _from_turn(segments: Sequence[Segment], turn: int) -> tuple[Segment, ...]:
    """A trace's segments from a turn on, all of them as new text."""
    skipped = sum(len(e.said + e.output) for e in exchanges_of(segments)[:turn])
    rest = []
    for segment in segments:
        if skipped <= 0:
            is_old = segment.kind is Kind.PREFIX
            rest.append(replace(segment, kind=Kind.FIX, train=True) if is_old else segment)
        skipped -= len(segment.text)
    return tuple(rest)
