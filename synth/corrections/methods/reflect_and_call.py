"""Reflection on turns: say what the trace shows to be wrong with a turn, and call again."""

from dataclasses import replace

from corrigo.storage import spans
from corrigo.storage.records.corrections import Family
from corrigo.storage.records.segments import Kind, Origin
from corrigo.synth.corrections import turns
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.leaks import leaks
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.new_calls import policy_turn
from corrigo.synth.corrections.proposal import Rejected, joined, trained
from corrigo.synth.corrections.reflections import fault_of_turn
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.trace import HAS_FAILED_CALL, Exchange, exchanges_of
from corrigo.synth.tools.rollback.splicing import without_mentions


@method(
    Family.REFLECTION,
    needs="tools",
    takes=f"{turns.FAILED} AND (diagnosis IS NOT NULL OR {HAS_FAILED_CALL})",
)
async def reflect_and_call(kit: Kit, case: Case, retry: int) -> Outcome:
    """The row must hold both with the wrong turn and without it, since either may be exported."""
    index = turns.known_turn(kit, case) if turns.is_trace(kit, case) else None
    if index is None or (fault := fault_of_turn(kit, case, index)) is None:
        return None
    before, wrong = case.exchanges[:index], case.exchanges[index]
    prefix = turns.kept(before, case)
    if spans.ends_in_thought(joined(prefix) + wrong.said, case.attempt.response):
        return None  # A template's words do not belong in a thought.
    calls = bool(wrong.calls) or not case.is_settled_before(index)
    text = case.worded(
        kit, "correct_turn_reflection", fault=fault.facts["explanation"], calls=calls
    )
    if await leaks(kit, case, text):
        return None if retry else Rejected("leak", "its reflection gives the answer away")

    # A small model repeats what it has just read, so only the first try shows it the wrong turn.
    shown, note = (before, "" if wrong.failed else text) if retry else ([*before, wrong], text)
    said, is_call = await policy_turn(kit, case, shown, retry, note=note, must_call=calls)
    fix = await turns.rollout_for(kit, case, retry).run(before, said) if is_call else Exchange(said)
    fix = without_mentions(fix, case.problem.question)
    if not fix.said.strip() or calls > is_call:
        return Rejected("format", "no whole turn was written")
    path = await turns.finished_from(kit, case, before, wrong, fix, Origin.POLICY, retry)
    if isinstance(path, Rejected):
        return path

    said_wrong, *outputs = wrong.segments(Kind.ERROR)
    error = replace(said_wrong, origin=case.attempt.origin, train=case.settings.train_on_error)
    lead = "" if outputs or wrong.said.endswith("\n") else "\n"
    reflection = trained(f"{lead}{text}\n", Kind.REFLECTION, fault.origin)
    segments = (*prefix, error, *outputs, reflection, *path.segments[len(prefix) :])
    if outputs and not await turns.replays(kit, case, exchanges_of(segments), index + 1):
        return Rejected("replay", "after the wrong turn, an output is not the same", segments)
    return replace(path, segments=segments)
