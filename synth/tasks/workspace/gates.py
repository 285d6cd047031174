"""The checker sees only files. These faults keep a trace out of training though they are right."""

import re
from collections.abc import Callable, Sequence

from corrigo.storage import spans
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.problems import Problem
from corrigo.synth.corrections.case import Case, Gate
from corrigo.synth.corrections.proposal import Proposal
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.doubts import Doubt
from corrigo.synth.tasks.trace import Exchange, exchanges_of
from corrigo.synth.tasks.workspace.record import task_of

Fault = Callable[[Problem, Sequence[Exchange]], str | None]

_GIVES_UP = re.compile(
    r"""\b(?: I(?:['’]m|\ am|\ was)\ (?:not\ |un)able | I\ (?:was|am)n['’]t\ able
    | I\ (?:can|could)(?:not|\ not|n?['’]t) | (?:could|can)\ you\ (?:please\ )?(?:provide|share)
    | please\ (?:provide|share) )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_SWEEPS = re.compile(r"\*|\b(?:find|listdir|walk|iterdir|grep -\w*r)\b")


def false_report(problem: Problem, trace: Sequence[Exchange]) -> str | None:
    closing = spans.said(trace[-1].said) if trace and not trace[-1].replies else ""
    # Further on, it may be an honest word on some part of the request.
    opening = " ".join(re.split(r"(?<=[.!?])\s", closing.strip())[:2])
    return (
        "the work is done, but its last words say otherwise" if _GIVES_UP.search(opening) else None
    )


def unread_inputs(problem: Problem, trace: Sequence[Exchange]) -> str | None:
    names = [name.rpartition("/")[2] for name in task_of(problem).files]
    if not any("." in name and name in problem.question for name in names):
        return None
    calls = [call for exchange in trace for call in exchange.calls]
    # A script that is written with one call may be run by the next.
    runs = any(call.name == "shell" for call in calls)
    for call in calls:
        text = " ".join(map(str, call.arguments.values()))
        if call.name == "write_file":
            text = str(call.arguments.get("content")) if runs else ""
        if _SWEEPS.search(text) or any(name in text for name in names):
            return None
    return "no call uses the files that the request names, so the result is a guess"


def _as_flag(fault: Fault) -> Callable[[Problem, Attempt, int, int], Doubt | None]:
    def flag(problem: Problem, attempt: Attempt, *_: int) -> Doubt | None:
        reason = fault(problem, exchanges_of(attempt.turns or ()))
        return Doubt(f"{reason.capitalize()}.") if reason else None

    return flag


def _as_gate(fault: Fault) -> Gate:
    async def gate(kit: Kit, case: Case, proposal: Proposal) -> str | None:
        return fault(case.problem, exchanges_of(proposal.segments))

    return gate


FLAGS = {fault.__name__: _as_flag(fault) for fault in (false_report, unread_inputs)}
GATES = {fault.__name__: _as_gate(fault) for fault in (false_report, unread_inputs)}
