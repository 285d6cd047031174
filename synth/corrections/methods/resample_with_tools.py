"""Rollback for a tool-using attempt that is wrong: cut before the wrong step, and go on with tools."""

from dataclasses import replace

from corrigo.storage.records.corrections import Family
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal, Rejected
from corrigo.synth.kit import Kit
from corrigo.synth.task import chat
from corrigo.synth.tools.rollout import Rollout
from corrigo.synth.tools.traces import Exchange, cut, exchanges_of

_TAKES = """attempt.verdict = 'wrong' AND attempt.turns IS NOT NULL AND attempt.source IS NULL
AND diagnosis IS NOT NULL"""


@method(Family.ROLLBACK, needs="policy", takes=_TAKES)
async def resample_with_tools(kit: Kit, case: Case, retry: int) -> Outcome:
    if kit.task.tools is None:
        return None
    turns = case.attempt.turns or ()
    history, opening = _start(exchanges_of(turns), len(case.prefix))
    request = replace(
        kit.request("", purpose="correct", sample=retry),
        messages=chat(case.attempt.prompt, case.attempt.system),
    )
    rollout = Rollout(kit, request)
    first, *rest = (await rollout.finish(history, opening))[len(history) :]
    new = [replace(first, said=first.said[len(opening) :]), *rest]
    kept = cut(turns, sum(len(e.said + e.output) for e in history) + len(opening))
    segments = (*kept, *(segment for exchange in new for segment in exchange.segments()))
    if any(exchange.failed for exchange in (first, *rest)):
        return Rejected("execution", "one of its calls fails", segments)
    return Proposal(segments, truncated=rollout.truncated)


def _start(exchanges: list[Exchange], length: int) -> tuple[list[Exchange], str]:
    """The whole exchanges before the cut, and the words after them. A call goes with its output."""
    history: list[Exchange] = []
    for exchange in exchanges:
        size = len(exchange.said + exchange.output)
        if length < size or exchange.failed or not exchange.replies:
            opening = exchange.reasoning[:length].rstrip(" ")
            # Servers that need native calls cannot continue a turn.
            return history, "" if exchange.calls and exchange.calls[0].native else opening
        history.append(exchange)
        length -= size
    return history, ""
