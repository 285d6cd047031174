"""The checks that stand between a proposal and the corpus. None of them asks a model."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from fractions import Fraction

from corrigo.storage.records.attempts import Verdict
from corrigo.storage.records.segments import Kind, Role, Segment
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.grounding import Flaw, flaws
from corrigo.synth.corrections.leaks import echo_of_prompt, leaks, mention_of_help
from corrigo.synth.corrections.proposal import Proposal, Rejected, joined
from corrigo.synth.corrections.style import (
    ANSWER_LINE,
    END_THINK,
    THINK,
    after_thinking,
    is_thinking,
)
from corrigo.synth.equations import Equation, false_equations
from corrigo.synth.kit import Kit
from corrigo.synth.tools.calls import calls_in, without_calls
from corrigo.synth.tools.traces import exchanges_of, own_words

Gate = Callable[[Kit, Case, Proposal], Awaitable[str | None]]
"""Gives the reason why a proposal fails, if it does."""

_OWN = (Kind.PREFIX, Kind.ERROR)
_REPEATED_CHARACTERS = re.compile(r"(\S.{0,19}?)\1{11}", re.DOTALL)
_LOOP_WORDS, _LOOP_REPEATS = 12, 3


async def check(kit: Kit, case: Case, proposal: Proposal) -> tuple[str, ...] | Rejected:
    """The names of the gates that a proposal passed, or the first that it failed."""
    gates: dict[str, Gate | None] = {
        "truncation": _truncation,
        "prefix": _prefix,
        "format": _format,
        "loop": _loop,
        "mention": _mention,
        "leak": _leak,
        "answer": _answer if proposal.finished else None,
        "equations": _equations,
        "derivation": _derivation if _follows_numbers(case, proposal) else None,
    }
    for name, gate in gates.items():
        if gate and (reason := await gate(kit, case, proposal)):
            return Rejected(name, reason, proposal.segments)
    return tuple(name for name, gate in gates.items() if gate)


def prefix_flaws(case: Case, proposal: Proposal) -> list[Flaw]:
    """What the diagnosis missed: signs that the attempt went wrong before its wrong step."""
    prefix = proposal.prefix
    found = [Flaw(e.start, f"{e.plain} is not {e.stated}") for e in false_equations(prefix)]
    if prefix and _follows_numbers(case, proposal):
        path = prefix if proposal.restart else joined(proposal.sound_path())
        found += flaws(case, path, finished=proposal.finished and not proposal.restart)
    return [flaw for flaw in found if flaw.position < len(prefix)]


def _follows_numbers(case: Case, proposal: Proposal) -> bool:
    return case.is_arithmetic and all(s.kind is not Kind.TOOL_OUTPUT for s in proposal.segments)


def _new(proposal: Proposal) -> list[Segment]:
    written = (s for s in proposal.segments if s.kind not in (*_OWN, Kind.TOOL_OUTPUT))
    return [s for s in written if s.role is Role.ASSISTANT]


async def _truncation(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    return "the length limit cut it off" if proposal.truncated else None


async def _prefix(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    own = joined(s for s in proposal.segments if s.kind in _OWN)
    leading = ""
    for segment in proposal.segments:
        if segment.kind not in (*_OWN, Kind.TOOL_OUTPUT):
            break
        leading += segment.text
    if len(own) > len(leading) or not case.attempt.response.startswith(leading):
        return "it does not start with the attempt's own text"
    # A trace is rolled back to its failed call, wherever a locator put the error.
    if case.diagnosis is None or proposal.restart or case.attempt.turns:
        return None
    if len(proposal.prefix.rstrip()) > len(case.prefix):
        return "its prefix runs into the wrong step"
    # A calculation that is not used is only masked, if something shows that it does no harm.
    shown_harmless = proposal.finished or kit.policy is not None
    for flaw in prefix_flaws(case, proposal):
        if not (flaw.is_idle and shown_harmless):
            return f"it would leave an earlier mistake standing: {flaw.reason}"
    return None


async def _format(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    text, new = proposal.text, joined(s for s in _new(proposal) if s.train)
    if not new.strip():
        return "it adds nothing to train on"
    if case.attempt.turns:
        return None
    if kit.task.tools and calls_in(exchanges_of(proposal.segments)[-1].said):
        return "it calls a tool, and the call was never run"
    if text.count(END_THINK) > 1 or THINK in text.lstrip()[1:]:
        return "it opens or closes a thinking block twice"
    if proposal.finished and is_thinking(case.attempt, text) and text.lstrip().startswith(THINK):
        return "it never closes its thinking block"
    if "<<" in new and "<<" not in case.attempt.response and re.search(r"<<.*=.*>>", new):
        return "it holds a calculator annotation"
    return None


async def _loop(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    text = joined(_new(proposal))
    if case.attempt.turns:
        text = without_calls(text)  # Sound programs repeat their imports and definitions.
    for run in _REPEATED_CHARACTERS.finditer(text):
        if re.search(r"[^\W\d_]|\d\D", run[1]):
            return f"it repeats `{run[1].strip()}` over and over"
    words = text.split()
    stretches = Counter(zip(*(words[start:] for start in range(_LOOP_WORDS)), strict=False))
    stretches.update(tuple(line.split()) for line in text.splitlines() if len(line.split()) > 3)
    for stretch, count in stretches.most_common(1):
        if count >= _LOOP_REPEATS + len(words) // 500:
            return f"it says `{' '.join(stretch)}` {count} times"
    return None


async def _mention(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    solution = joined(segment for segment in _new(proposal) if segment.kind is not Kind.REFLECTION)
    words = mention_of_help(case, joined(_new(proposal))) or echo_of_prompt(kit, case, solution)
    return f"it speaks of help that a solver does not have: `{words}`" if words else None


async def _leak(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    for segment in _new(proposal):
        ahead = segment.kind is Kind.REFLECTION or not proposal.finished
        if ahead and await leaks(kit, case, segment.text):
            return f"its {segment.kind} gives the answer away"
    return None


async def _answer(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    ruling = await kit.verifier.acheck(
        case.problem.answer, own_words(proposal.text, proposal.segments)
    )
    if ruling.verdict is Verdict.WRONG:
        return f"it ends on {ruling.answer}, not on the gold"
    if ruling.verdict is not Verdict.CORRECT:
        return f"its answer does not verify: {ruling.verdict}"
    lines = [line[0] for line in ANSWER_LINE.finditer(after_thinking(joined(_new(proposal))))]
    for line in lines[:-1]:
        if (await kit.verifier.acheck(case.problem.answer, line)).verdict is Verdict.WRONG:
            return f"it also gives another answer: `{line.strip()}`"
    return None


async def _equations(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    quotable = {
        _key(e) for s in proposal.segments if s.kind in _OWN for e in false_equations(s.text)
    }
    for segment, equation in _false_equations(proposal):
        quoted = segment.kind is Kind.REFLECTION and _key(equation) in quotable
        if segment.train and segment.kind is not Kind.ERROR and not quoted:
            return f"{equation.plain} is not {equation.stated}"
    return None


def _false_equations(proposal: Proposal) -> Iterator[tuple[Segment, Equation]]:
    """Each with the segment that states its value: an equation may start in the one before."""
    for equation in false_equations(proposal.text):
        end = 0
        for segment in proposal.segments:
            end += len(segment.text)
            if equation.stated_span[0] < end:
                yield segment, equation
                break


def _key(equation: Equation) -> tuple[Fraction, Fraction]:
    return equation.value, equation.stated_value


async def _derivation(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    start = 0 if proposal.restart else len(proposal.prefix)
    found = flaws(case, joined(proposal.sound_path()), finished=proposal.finished)
    # Where a lone step leads is for its continuations to show.
    certain = (flaw for flaw in found if proposal.finished or not flaw.is_idle)
    return next((flaw.reason for flaw in certain if flaw.position >= start), None)
