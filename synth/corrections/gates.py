"""The checks that stand between a proposal and the corpus. None of them asks a model."""

import json
import re
from collections import Counter
from dataclasses import replace
from itertools import product

from corrigo.storage import spans
from corrigo.storage.records.attempts import Verdict
from corrigo.storage.records.segments import Kind, Origin, Role, Segment
from corrigo.synth.corrections.case import Case, Flaw, Gate
from corrigo.synth.corrections.leaks import echo_of_prompt, leaks, mention_of_help
from corrigo.synth.corrections.proposal import Proposal, Rejected, joined
from corrigo.synth.corrections.style import ANSWER_LINE, MARKER, without_annotations
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.trace import Episode, exchanges_of
from corrigo.synth.tools.calls import calls_in, without_calls

_OWN = (Kind.PREFIX, Kind.ERROR)
_REPEATED_CHARACTERS = re.compile(r"(\S.{0,19}?)\1{11}", re.DOTALL)
_ONLY_A_NUMBER = re.compile(r"(?:print\()?-?[\d.]+\)?")
_LOOP_WORDS, _LOOP_REPEATS = 12, 3


async def check(kit: Kit, case: Case, proposal: Proposal) -> tuple[str, ...] | Rejected:
    """The names of the gates that a proposal passed, or the first that it failed."""
    gates: dict[str, Gate | None] = {
        "truncation": _truncation,
        "prefix": _prefix,
        "guess": _guess if case.is_guess else None,
        "format": _format,
        "thought": _thought
        if spans.closings(case.attempt.response) or spans.openings(proposal.text)
        else None,
        "loop": _loop,
        "mention": _mention,
        "leak": _leak,
        "answer": _answer if proposal.finished else None,
        **case.gates(proposal),
        **kit.kind.gates,
    }
    renderings = [proposal]
    # Later turns can rest on what a wrong one fetched or changed, so its path is checked as well.
    if proposal.uses_tools and any(s.kind is Kind.REFLECTION for s in proposal.segments):
        renderings.append(replace(proposal, segments=proposal.sound_path()))
    for rendering, (name, gate) in product(renderings, gates.items()):
        if gate and (reason := await gate(kit, case, rendering)):
            return Rejected(name, reason, proposal.segments)
    return tuple(name for name, gate in gates.items() if gate)


def is_of_a_trace(case: Case, proposal: Proposal) -> bool:
    return bool(case.attempt.turns) or proposal.uses_tools


def is_vouched_for(case: Case, proposal: Proposal) -> bool:
    """Whether there is evidence that a prefix is sound. Without any, it gets no loss.

    A trusted finding is not enough. When one misses, the real error is mostly in the prefix.
    """
    if not proposal.prefix:
        return True
    calls = (call for exchange in case.exchanges for call in exchange.calls if call.is_python)
    if any(_ONLY_A_NUMBER.fullmatch(c.code) and c.text in proposal.prefix for c in calls):
        return False  # Such a call computes nothing, however well the policy goes on from it.
    if case.turn is None:
        return True  # It is cut at a failed call, or wherever its method knows to cut.
    if case.attempt.turns:
        turn, _ = case.turn_at(len(proposal.start))
        if turn > case.turn and not case.is_guess:
            return False
        if case.exchanges[turn].failed:
            return True
    if case.is_guess:
        return False
    planted = case.attempt.origin is Origin.TEMPLATE
    rolled_out = "rollout" in _locators(case)
    return planted or rolled_out or _policy_goes_on(proposal) or case.vouches_for_prefix(proposal)


def _locators(case: Case) -> set[str]:
    """Those that name the step."""
    assert case.diagnosis is not None
    others = json.loads(case.diagnosis.evidence).get("others", {})
    agreeing = (
        name for name, at in others.items() if at["step"] == case.diagnosis.first_error_step
    )
    return {case.diagnosis.locator, *agreeing}


def _policy_goes_on(proposal: Proposal) -> bool:
    """Whether the policy reaches the gold from it. Rollouts will ask that of a lone step."""
    new = (s for s in proposal.segments if s.kind not in (Kind.PREFIX, Kind.TOOL_OUTPUT))
    unaided = all(s.kind is Kind.CONTINUATION and s.origin is Origin.POLICY for s in new)
    return unaided or not proposal.finished


def prefix_flaws(case: Case, proposal: Proposal) -> list[Flaw]:
    """What the diagnosis missed: signs that the attempt went wrong before its wrong step."""
    prefix = proposal.prefix
    if not prefix:
        return []
    path = prefix if proposal.restart else joined(proposal.sound_path())
    finished = proposal.finished and not proposal.restart
    found = case.flaws(path, finished=finished, follow=not proposal.uses_tools)
    return [flaw for flaw in found if flaw.position < len(prefix)]


def repeats_wrong_step(case: Case, text: str, *, alone: bool) -> bool:
    """Whether `text` starts with the wrong step's words.

    A step that stands `alone` is no fix either if it only makes the same calculations.
    """
    new, old = (
        MARKER.sub("", spans.untagged(without_annotations(t))) for t in (text, case.wrong_step)
    )
    if (words := old.split()) and new.split()[: len(words)] == words:
        return True
    made, remade = map(case.results, (old, new))
    return alone and bool(made) and remade == made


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
    if case.diagnosis is None or proposal.restart or is_of_a_trace(case, proposal):
        return None
    if len(proposal.prefix.rstrip()) > len(case.prefix):
        return "its prefix runs into the wrong step"
    # A calculation that is not used is only masked: the answer or the rollouts show it harmless.
    for flaw in prefix_flaws(case, proposal):
        if not flaw.is_idle:
            return f"it would leave an earlier mistake standing: {flaw.reason}"
    return None


async def _guess(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    blames = any(s.kind in (Kind.ERROR, Kind.REFLECTION) for s in proposal.segments)
    failed = case.exchanges[case.turn_at(len(proposal.start))[0]].failed
    return "it blames a step that is not known to be wrong" if blames and not failed else None


async def _thought(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    before, reply = "", case.attempt.response
    for segment in proposal.segments:
        lent = segment.origin in (Origin.REFERENCE, Origin.TEMPLATE) and segment.kind not in _OWN
        if lent and (spans.ends_in_thought(before, reply) or spans.openings(segment.text)):
            return f"it puts {segment.origin} text inside a thought"
        before += segment.text
    return None


async def _format(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    text, new = proposal.text, joined(s for s in _new(proposal) if s.train)
    if not new.strip():
        return "it adds nothing to train on"
    if is_of_a_trace(case, proposal):
        return None
    if kit.task.tools and calls_in(exchanges_of(proposal.segments)[-1].said):
        return "it calls a tool, and the call was never run"
    if spans.closings(text)[1:] or spans.openings(text[len(spans.leading_tag(text)) :]):
        return "it opens or closes a thinking block twice"
    opened = proposal.prefix or spans.leading_tag(text)
    if proposal.finished and opened and spans.ends_in_thought(text, case.attempt.response):
        return "it never closes its thinking block"
    if "<<" in new and "<<" not in case.attempt.response and re.search(r"<<.*=.*>>", new):
        return "it holds a calculator annotation"
    return None


async def _loop(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    text = joined(_new(proposal))
    if is_of_a_trace(case, proposal):
        text = without_calls(text)  # Sound programs repeat their imports and definitions.
    # A whole retry from a guess may take the same step again, and so show that it was sound.
    elif (
        case.diagnosis
        and proposal.prefix == case.prefix
        and not (case.is_guess and proposal.finished)
    ):
        fix = joined(s for s in _new(proposal) if s.kind is not Kind.REFLECTION)
        if repeats_wrong_step(case, fix, alone=not proposal.finished):
            return "it repeats the wrong step"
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
    meta = case.attempt.meta if proposal.keeps_outcome else "{}"
    episode = Episode(proposal.text, proposal.segments, meta=meta)
    ruling = await kit.verifier.rule(case.problem, episode)
    if ruling.verdict is Verdict.WRONG:
        if not case.problem.answer and ruling.feedback:
            return f"it is wrong too. {ruling.feedback}"
        return f"it ends on {ruling.answer}, not on the gold"
    if ruling.verdict is not Verdict.CORRECT:
        return f"its answer does not verify: {ruling.verdict}"
    lines = [line[0] for line in ANSWER_LINE.finditer(spans.after_thought(joined(_new(proposal))))]
    for line in lines[:-1] if kit.kind.short_answers else ():
        if (await kit.verifier.acheck(case.problem, line)).verdict is Verdict.WRONG:
            return f"it also gives another answer: `{line.strip()}`"
    return None
