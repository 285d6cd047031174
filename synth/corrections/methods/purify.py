"""CLEANER on a finished trace: its own retries take the places of its failed calls."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from corrigo.storage.records.attempts import Verdict
from corrigo.storage.records.corrections import Family
from corrigo.storage.records.segments import Role
from corrigo.synth.corrections import turns
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal, Rejected
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.trace import HAS_FAILED_CALL, Exchange, is_failure
from corrigo.synth.tools.calls import PYTHON, without_calls
from corrigo.synth.tools.rollback.mentions import admission, name_of_a_fix
from corrigo.synth.tools.rollback.splicing import (
    RETRIES,
    Splice,
    evidence_of,
    segments_of,
    splice,
    without_mentions,
)
from corrigo.synth.tools.rollback.state import Entangled
from corrigo.synth.tools.sandbox.bubblewrap import obstacle
from corrigo.synth.tools.side_effects import possible_change
from corrigo.synth.tools.toolbox import Used, used_in

_MADE_UP_OUTPUT = re.compile(r"^(?:Observation:|```output)", re.MULTILINE)
_OTHER_OUTPUT = Rejected("replay", "without the failed call, an output is not the same")
_LABEL_ONLY = re.compile(r"\s*(?:Assistant:)?\s*")
_STEPS_LEFT = re.compile(r"^You have \d+ steps left.*", re.MULTILINE | re.DOTALL)
_CELL_NUMBER = re.compile(r"(?<=^Out\[)\d+(?=\]:)", re.MULTILINE)


@method(Family.ROLLBACK, takes=HAS_FAILED_CALL)
async def purify(kit: Kit, case: Case, retry: int) -> Outcome:
    if retry:
        return None
    if case.attempt.verdict is not Verdict.CORRECT:
        return Rejected("answer", f"the attempt's verdict is `{case.attempt.verdict}`")
    rolled = _rolled_back(kit, case)
    if isinstance(rolled, Rejected):
        return rolled
    trace, splices = rolled
    segments = segments_of(_renumbered(trace, case.exchanges, min(splices)), splices)
    fault = _what_remains(trace, min(splices), case.problem.question, talks=kit.kind.rewarded)
    if fault := fault or await _replay(kit, case, trace, min(splices)):
        return replace(fault, segments=segments)
    return Proposal(segments, evidence=evidence_of(splices), keeps_outcome=True)


def _rolled_back(kit: Kit, case: Case) -> tuple[list[Exchange], dict[int, Splice]] | Rejected:
    question, rest = case.problem.question, [*case.exchanges]
    trace: list[Exchange] = []
    splices: dict[int, Splice] = {}
    while rest:
        if not rest[0].failed:
            if splices and rest[0].calls and (words := admission(rest[0].reasoning, question)):
                return Rejected("mention", f"after a call that ran, it says `{words}`")
            trace.append(without_mentions(rest[0], question) if splices else rest[0])
            if _is_to_user(rest[0]) and trace[-1].said != rest[0].said:
                return Rejected("mention", "the user answers words that may be about the error")
            rest = rest[1:]
            continue
        failed = list(takewhile(lambda e: e.failed or _is_blank(e), rest))
        later = rest[len(failed) :]
        if len(failed) > RETRIES:
            return Rejected("retries", f"{RETRIES} retries of a call all failed")
        if not later or not later[0].calls:
            return Rejected("retries", "a failed call is not followed by one that runs")
        if fault := _needs_the_failure(kit, case, trace, failed, later):
            return fault
        if splices:
            failed[0] = without_mentions(failed[0], question)
        made = splice(trace, failed, later, question)
        if isinstance(made, Entangled):
            return Rejected("state", made.reason)
        splices[len(trace)] = made
        trace.append(replace(later[0], said=made.said))
        rest = later[1:]
    return (trace, splices) if splices else Rejected("retries", "no call failed")


def _needs_the_failure(
    kit: Kit, case: Case, before: list[Exchange], failed: list[Exchange], later: list[Exchange]
) -> Rejected | None:
    """For tools other than Python. What a program leaves behind is found by `splice`."""
    calls = [(call, text) for call, text in used_in(failed) if not call.is_python]
    if not calls:
        return None
    # What Corrigo ran itself is run again, which shows any change.
    for call, output in calls if case.attempt.source is not None else ():
        if not is_failure(output):
            return Rejected("state", f"`{call.name}` succeeded beside the call that failed")
        if change := possible_change(call, output):
            return Rejected("state", change)
    silent = list(takewhile(lambda exchange: not _is_to_user(exchange), later))
    names = {call.name for exchange in silent for call in exchange.calls}
    if len(silent) < len(later) and not any(call.name in (None, *names) for call, _ in calls):
        return Rejected("mention", "it turns to the user before the failed call is made good")
    return turns.hint_taken(kit, case, before, failed, later[0])


def _is_to_user(exchange: Exchange) -> bool:
    return not exchange.calls and any(reply.role is Role.USER for reply in exchange.replies)


def _is_blank(exchange: Exchange) -> bool:
    return bool(exchange.replies and _LABEL_ONLY.fullmatch(exchange.said))


def _what_remains(
    trace: Sequence[Exchange], first: int, question: str, *, talks: bool
) -> Rejected | None:
    """Only an agent that `talks` with a user may need words that no tool returned."""
    for index, exchange in enumerate(trace):
        is_feedback = (
            exchange.replies and not exchange.calls and not (talks and _is_to_user(exchange))
        )
        if exchange.refused or is_feedback:
            return Rejected("feedback", "it needed a reply that was not a call's output")
        if _MADE_UP_OUTPUT.search(without_calls(exchange.said)):
            return Rejected("format", "the model makes up a tool's output")
        if index >= first and (name := name_of_a_fix(exchange.code, question)):
            return Rejected("mention", f"the name `{name}` speaks of the error")
    return None


def _renumbered(trace: list[Exchange], original: list[Exchange], first: int) -> list[Exchange]:
    """A harness counts calls in its replies, and a gap in the count would point to the error."""
    renumbered = trace[:first]
    for number, (now, then) in enumerate(zip(trace[first:], original[first:], strict=False), first):
        footer = _STEPS_LEFT.search(then.output)
        texts = (_CELL_NUMBER.sub(str(number + 1), reply.text) for reply in now.replies)
        if footer:
            texts = (_STEPS_LEFT.sub(footer[0].replace("\\", r"\\"), text) for text in texts)
        replies = (replace(r, text=text) for r, text in zip(now.replies, texts, strict=True))
        renumbered.append(replace(now, replies=tuple(replies)))
    return renumbered


async def _replay(kit: Kit, case: Case, trace: Sequence[Exchange], first: int) -> Rejected | None:
    """With `task.tools`, run the purified calls. An imported trace's are run only in a sandbox."""
    settings, imported = kit.task.tools, case.attempt.source is not None
    if settings is None or (imported and obstacle()):
        return None
    if not imported and any(call.name != PYTHON for call, _ in used_in(trace)):
        is_same = await turns.replays(kit, case, trace, first)
        return None if is_same else _OTHER_OUTPUT
    toolbox = kit.toolbox(case.problem)
    used: list[Used] = []
    for exchange in trace:
        for call in (call for call in exchange.calls if call.name == PYTHON):
            output = await toolbox.run(call, used)
            if is_failure(output):
                return Rejected("replay", f"a call fails when run: {output.splitlines()[-1]}")
            # Another harness, with other libraries, prints the same value in another way.
            if not imported and output not in exchange.output:
                return _OTHER_OUTPUT
            used.append((call, output))
    return None
