"""The reflection that joins a wrong step to its correction."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from corrigo.storage import spans
from corrigo.storage.records.segments import Kind, Origin, Segment
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.leaks import leaks, mention_of_help
from corrigo.synth.corrections.proposal import Proposal, Rejected, trained
from corrigo.synth.corrections.teacher import ask_teacher
from corrigo.synth.corrections.wording import worded
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.maths.equations import equations, numbers
from corrigo.synth.tasks.maths.repair.mistakes import Mistake, mistakes
from corrigo.synth.tasks.maths.repair.operations import operation_of
from corrigo.synth.tasks.maths.repair.rewordings import keeps_the_facts

_LONGEST_REFLECTION = 400


async def reflect(
    kit: Kit,
    case: Case,
    *,
    then: str = "",
    restart: bool = False,
    among: Iterable[Mistake] | None = None,
) -> Segment | Rejected:
    """Name the mistake from the evidence, in the first wording that gives no answer away.

    `then` is the text that will follow. The reflection may announce its first calculation.
    """
    if case.is_guess:
        return Rejected("guess", "the step is not known to be wrong")
    if case.in_thought and not kit.teacher:
        return Rejected("thought", "with no teacher, a template would word it inside a thought")
    # What the wrong step had right is no advice.
    done = {equation.value for equation in equations(case.wrong_step) if equation.holds}
    first = next((operation_of(e) for e in equations(then)[:1] if e.value not in done), None)
    at_hand = case.given | {number.value for number in numbers(case.prefix)}
    advice = first.words() if first and not restart and at_hand >= set(first.values) else None
    for mistake in mistakes(case) if among is None else among:
        facts = {"kind": mistake.kind, "restart": restart, "advice": advice, **mistake.facts}
        text = worded(kit, case, "correct_reflection", **facts)
        if not await leaks(kit, case, text):
            return _segment(case, text, mistake.origin)
    return Rejected("reflection", "no mistake in the step can be named with confidence")


async def smoothed(kit: Kit, case: Case, draft: Segment) -> Segment:
    """LEMMA's smoothing, of this segment alone. A rewording that changes the facts is dropped."""
    rewording = await ask_teacher(
        kit, case, "correct_smooth", 0, max_tokens=96, draft=draft.text.strip()
    )
    text = " ".join(rewording.text.split()).strip('"')
    same_facts = keeps_the_facts(draft.text, text)
    fits = text and not rewording.truncated and len(text) <= _LONGEST_REFLECTION
    if not fits or not same_facts or mention_of_help(case, text) or text == draft.text.strip():
        return draft
    return _segment(case, text, Origin.TEACHER)


def reflected(
    case: Case,
    reflection: Segment,
    correction: Sequence[Segment],
    *,
    truncated: bool = False,
    restart: bool = False,
    evidence: Mapping[str, object] | None = None,
) -> Proposal:
    """LEMMA's sequence: the prefix, the wrong step, the reflection, and then the correction."""
    first, *rest = correction
    if spans.openings(case.prefix + case.wrong_step):
        first = replace(first, text=first.text.removeprefix(spans.leading_tag(first.text)).lstrip())
    segments = (*case.kept(), case.error(), reflection, first, *rest)
    return Proposal(segments, truncated=truncated, restart=restart, evidence=evidence or {})


def _segment(case: Case, text: str, origin: Origin) -> Segment:
    lead = "" if case.wrong_step[-1:].isspace() else case.gap
    return trained(lead + text + case.gap, Kind.REFLECTION, origin)
