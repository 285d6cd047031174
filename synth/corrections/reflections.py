"""The reflection that joins a wrong step to its correction."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from corrigo.storage import spans
from corrigo.storage.records.segments import Kind, Origin, Segment
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.leaks import leaks, mention_of_help
from corrigo.synth.corrections.proposal import Proposal, Rejected, trained
from corrigo.synth.corrections.style import MARKER, without_annotations
from corrigo.synth.corrections.teacher import ask_teacher
from corrigo.synth.kit import Kit
from corrigo.synth.numerals import numbers
from corrigo.synth.tasks.trace import is_failure

_LONGEST_REFLECTION, _LONGEST_QUOTE = 400, 160
_FRAME = re.compile(r"</?information>")
_ONLOOKER = re.compile(r"\b(?:student|solver|solution|model|author|step \d)", re.IGNORECASE)


@dataclass(frozen=True)
class Mistake:
    kind: str
    """One of the kinds that the template `correct_reflection` has words for."""
    facts: Mapping[str, object]
    origin: Origin = Origin.TEMPLATE


def mistakes(kit: Kit, case: Case) -> Iterator[Mistake]:
    """What the diagnosis says of the wrong step, the most telling first."""
    assert case.diagnosis is not None
    diagnosis, text = case.diagnosis, case.diagnosis.explanation.strip()
    # A finding that gives no type and no description explains its evidence, not the mistake.
    is_named = (
        diagnosis.description or diagnosis.error_type != "unknown" or ":" in diagnosis.locator
    )
    in_own_voice = not _ONLOOKER.search(text) and not mention_of_help(case, text)
    if is_named and in_own_voice and 0 < len(text) <= 2 * _LONGEST_QUOTE:
        by_rule = [one.name for one in kit.kind.locators if not one.needs]
        is_ours = diagnosis.locator in by_rule or case.attempt.origin is Origin.TEMPLATE
        yield Mistake(
            "explained",
            {"explanation": text},
            Origin.TEMPLATE if is_ours or ":" in diagnosis.locator else Origin.TEACHER,
        )
    step = spans.untagged(MARKER.sub("", without_annotations(case.wrong_step)))
    sentence = re.split(r"(?<=[a-z\d]{2}[.!?]) (?=[A-Z])", " ".join(step.split()))[-1].rstrip(".:")
    if 0 < len(sentence) <= _LONGEST_QUOTE and '"' not in sentence:
        yield Mistake("claim", {"quote": sentence, "error_type": diagnosis.error_type})
    if diagnosis.error_type != "unknown":
        yield Mistake("claim", {"quote": None, "error_type": diagnosis.error_type})


def fault_of_turn(kit: Kit, case: Case, index: int) -> Mistake | None:
    """What is known to be wrong with a turn: a trusted finding's words, or its call's error."""
    for mistake in mistakes(kit, case) if index == case.turn and not case.is_guess else ():
        if mistake.kind == "explained":
            return mistake
    errors = [reply.text for reply in case.exchanges[index].replies if is_failure(reply.text)]
    if not errors or not case.exchanges[index].failed:
        return None
    lines = _FRAME.sub("", errors[0]).strip().strip("`").strip().splitlines()
    # A command's last words say more than its exit status does.
    has_words = lines[1:] and lines[-1].startswith("Exit status")
    lines = lines[:-1] if has_words else [line for line in lines if is_failure(line)]
    quote = textwrap.shorten(lines[-1], _LONGEST_QUOTE, placeholder="...") if lines else ""
    named = f" with `{quote}`" if quote and "`" not in quote else ""
    return Mistake("explained", {"explanation": f"That call failed{named}."})


async def reflect(
    kit: Kit,
    case: Case,
    *,
    then: str = "",
    restart: bool = False,
    among: Iterable[Mistake] | None = None,
) -> Segment | Rejected:
    """Name the mistake as the diagnosis does, in the first wording that gives no answer away.

    `then` is the text that will follow. The reflection may announce its first calculation.
    """
    if case.is_guess:
        return Rejected("guess", "the step is not known to be wrong")
    if case.in_thought and not kit.teacher:
        return Rejected("thought", "with no teacher, a template would word it inside a thought")
    # An explanation that gives the right value has said what to do already.
    says_what = case.diagnosis is not None and case.diagnosis.expected is not None
    advice = None if restart or says_what else case.advice(then)
    for mistake in mistakes(kit, case) if among is None else among:
        facts = {"kind": mistake.kind, "restart": restart, "advice": advice, **mistake.facts}
        text = case.worded(kit, "correct_reflection", **facts)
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


_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_DENIAL = re.compile(
    r"n['’]t\b|\b(?:not|no|never|nothing|nowhere|neither|without|rather than|instead of)\b", re.I
)
_OPERATION = re.compile(r"\b(?:add|subtract|multipl|divi[ds])", re.I)


def keeps_the_facts(draft: str, rewording: str) -> bool:
    """The same numbers in the same order, denied where they were, and no other operation.

    A weak teacher keeps the numbers and turns their sense around: "23 is not the amount" comes back
    as "the amount was actually 23". The test is strict, since the draft can always stand.
    """
    asked, said = ({name[:3].lower() for name in _OPERATION.findall(t)} for t in (draft, rewording))
    return _claims(draft) == _claims(rewording) and said <= asked


def _claims(text: str) -> list[tuple[Fraction, bool]]:
    return [
        (number.value, bool(_DENIAL.search(sentence)))
        for sentence in _SENTENCE_END.split(text)
        for number in numbers(sentence)
    ]
