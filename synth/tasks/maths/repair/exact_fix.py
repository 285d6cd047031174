"""LEMMA's fix-and-continue for a slip of arithmetic, done exactly and with no model."""

from corrigo.storage.records.corrections import Family
from corrigo.storage.records.segments import Kind, Origin
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Rejected, trained
from corrigo.synth.corrections.reflections import Mistake, reflect, reflected
from corrigo.synth.corrections.style import answering_once, without_annotations
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.maths.equations import false_equations
from corrigo.synth.tasks.maths.repair.case import MathCase
from corrigo.synth.tasks.maths.repair.recalculate import carried


@method(Family.REFLECTION)
async def exact_fix(kit: Kit, case: Case, retry: int) -> Outcome:
    """Put the right value in, and carry it through the attempt's own later steps."""
    step = without_annotations(case.wrong_step)
    if not isinstance(case, MathCase) or case.in_thought or not (false := false_equations(step)):
        return None
    rest = without_annotations(case.attempt.response[len(case.prefix) :]).rstrip()
    rest = answering_once(rest)
    # A wrong result that equals a number of the question can be read both ways further on.
    readings = (carried(rest, leave=case.given), carried(rest))
    endings = [ending for ending in dict.fromkeys(readings) if ending]
    fix = carried(step)
    if retry >= len(endings) or fix is None:
        return None
    # With the right value, and then without it, for when that value is the answer.
    facts = {"expression": false[0].plain, "stated": false[0].stated, "rethink": False}
    slips = (Mistake("slip", {**facts, "value": value}) for value in (false[0].outcome, None))
    reflection = await reflect(kit, case, among=slips)
    if isinstance(reflection, Rejected):
        return reflection
    ending = endings[retry]
    split = len(fix) if ending.startswith(fix) else len(ending)
    correction = [
        trained(ending[:split], Kind.FIX, Origin.TEMPLATE),
        trained(ending[split:], Kind.CONTINUATION, Origin.TEMPLATE),
    ]
    return reflected(case, reflection, correction, evidence={"fix": "exact"})
