"""Rollback for a wrong attempt that used tools: cut before the wrong step, and go on with them."""

from dataclasses import replace

from corrigo.storage.records.corrections import Family
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal, Rejected
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.episode import Rollout
from corrigo.synth.tasks.task import chat
from corrigo.synth.tasks.trace import cut, exchanges_of, resume_point

_TAKES = """attempt.verdict = 'wrong' AND attempt.turns IS NOT NULL AND attempt.source IS NULL
AND diagnosis IS NOT NULL"""


@method(Family.ROLLBACK, needs="tools", takes=_TAKES)
async def resample_with_tools(kit: Kit, case: Case, retry: int) -> Outcome:
    turns = case.attempt.turns or ()
    history, opening = resume_point(exchanges_of(turns), len(case.prefix))
    request = replace(
        kit.request("", purpose="correct", sample=retry),
        messages=chat(case.attempt.prompt, case.attempt.system),
    )
    rollout = Rollout(kit, request, case.problem)
    first, *rest = (await rollout.finish(history, opening))[len(history) :]
    new = [replace(first, said=first.said[len(opening) :]), *rest]
    kept = cut(turns, sum(len(e.said + e.output) for e in history) + len(opening))
    segments = (*kept, *(segment for exchange in new for segment in exchange.segments()))
    if any(exchange.failed for exchange in (first, *rest)):
        return Rejected("execution", "one of its calls fails", segments)
    return Proposal(segments, truncated=rollout.truncated)
