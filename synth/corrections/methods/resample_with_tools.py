"""Rollback for a failed trace: cut before the wrong turn, and let the policy go on with tools."""

from dataclasses import replace

from corrigo.storage.records.corrections import Family
from corrigo.synth.corrections import turns
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.methods.resample import sample_to_try
from corrigo.synth.corrections.proposal import Proposal, Rejected
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.trace import as_turns, resume_point


@method(Family.ROLLBACK, needs="tools", takes=f"{turns.FAILED} AND diagnosis IS NOT NULL")
async def resample_with_tools(kit: Kit, case: Case, retry: int) -> Outcome:
    if not turns.is_trace(kit, case):
        return None
    index = turns.turn_to_redo(kit, case, retry)
    before, opening = case.exchanges[:index], ""
    if index == case.turn and not kit.kind.by_turn:
        before, opening = resume_point(case.exchanges, len(case.prefix))
    rollout = turns.rollout_for(kit, case, sample_to_try(case, retry))
    first, *rest = (await rollout.finish(before, opening))[len(before) :]
    new = as_turns([replace(first, said=first.said[len(opening) :]), *rest])
    segments = (*turns.kept(before, case, opening), *new)
    if fault := turns.failure_in([first, *rest], segments):
        return fault
    if not case.is_guess and turns.same_calls(first, case.exchanges[index]):
        return Rejected("loop", "it repeats the call that it replaces", segments)
    return Proposal(segments, truncated=rollout.truncated)
