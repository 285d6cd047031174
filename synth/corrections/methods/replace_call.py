"""InT on turns: one new call takes the wrong turn's place, and the policy goes on unaided."""

from corrigo.storage.records.corrections import Family
from corrigo.storage.records.segments import Origin
from corrigo.synth.corrections import turns
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.new_calls import policy_turn, teacher_call
from corrigo.synth.corrections.proposal import Rejected
from corrigo.synth.corrections.reflections import fault_of_turn
from corrigo.synth.kit import Kit


@method(
    Family.INTERVENTION,
    needs="tools",
    takes=f"{turns.FAILED} AND diagnosis IS NOT NULL",
    asks={"teacher": ["correct_call_teacher"], "policy": ["correct_call"]},
)
async def replace_call(kit: Kit, case: Case, retry: int) -> Outcome:
    """The teacher writes the call if there is one, or else the policy. Neither sees the gold."""
    if not turns.is_trace(kit, case):
        return None
    index = turns.turn_to_redo(kit, case, retry)
    before, wrong = case.exchanges[:index], case.exchanges[index]
    if not wrong.calls and case.is_settled_before(index):
        return None  # No call is missing.
    known = fault_of_turn(kit, case, index)
    fault = str(known.facts["explanation"]) if known else None
    if kit.teacher:
        said = await teacher_call(kit, case, before, wrong, fault, retry)
    else:
        # The policy is not shown the wrong turn: a small model repeats what it has just read.
        note = kit.prompts.render("correct_call", fault=None if wrong.failed else fault)
        said, is_call = await policy_turn(kit, case, before, retry, note=note)
        said = said if is_call else None
    if said is None:
        return Rejected("format", "no whole call was written")
    fix = await turns.rollout_for(kit, case, retry).run(before, said)
    origin = Origin.TEACHER if kit.teacher else Origin.POLICY
    return await turns.finished_from(kit, case, before, wrong, fix, origin, retry)
