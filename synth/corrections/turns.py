"""What the methods for traces share: which turn to redo, and going on from its replacement."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from corrigo.storage.records.segments import Kind, Origin, Segment
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.proposal import Proposal, Rejected
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.episode import NO_CALLS_LEFT, Rollout
from corrigo.synth.tasks.trace import Exchange, as_turns, cut
from corrigo.synth.tools.toolbox import NOTHING_PRINTED, used_in

# An imported trace was made with another harness's prompt and spelling of calls.
LIVE = "attempt.source IS NULL"
FAILED = f"attempt.verdict IN ('wrong', 'no_answer') AND {LIVE}"


def is_trace(kit: Kit, case: Case) -> bool:
    """Where the task needs tools, a reply that calls none is a trace of one turn."""
    return bool(case.attempt.turns) or kit.kind.by_turn


def known_turn(kit: Kit, case: Case) -> int | None:
    """The turn that a trusted finding names, or that holds a failed call."""
    named = None if case.is_guess else case.turn
    failed = [index for index, exchange in enumerate(case.exchanges) if exchange.failed]
    if kit.kind.by_turn:
        # An agent that explores meets errors on its way. Only one that it never gets past counts.
        ran = [index for index, e in enumerate(case.exchanges) if e.calls and not e.failed]
        failed = [index for index in failed if named is None and index > max(ran, default=-1)]
    return min(failed if named is None else [*failed, named], default=None)


def turn_to_redo(kit: Kit, case: Case, retry: int) -> int:
    """A guess that misses is mostly late, so each try from one starts a turn earlier."""
    known = known_turn(kit, case)
    return max((case.turn or 0) - retry, 0) if known is None else known


def is_fruitless(exchange: Exchange) -> bool:
    return exchange.failed or NOTHING_PRINTED in exchange.output


def stall_in(trace: Sequence[Exchange]) -> int | None:
    """The first of the fruitless calls that a trace never gets past."""
    called = [index for index, exchange in enumerate(trace) if exchange.calls]
    last_fruit = max((index for index in called if not is_fruitless(trace[index])), default=-1)
    return next((index for index in called if index > last_fruit), None)


def rollout_for(kit: Kit, case: Case, sample: int) -> Rollout:
    """Its requests are those of the `rollout` locator, so a sample is paid for once."""
    return Rollout(kit, kit.continuation(case.attempt, "", sample), case.problem)


def kept(before: Sequence[Exchange], case: Case, words: str = "") -> tuple[Segment, ...]:
    """The attempt's own first turns, and the first `words` of the next, as a prefix."""
    return cut(case.attempt.turns or (), sum(len(e.said + e.output) for e in before) + len(words))


def fault_of_call(
    case: Case, before: Sequence[Exchange], wrong: Exchange, new: Exchange
) -> Rejected | None:
    """Why a call that has been run cannot take the place of the wrong turn."""
    segments = (*kept(before, case), *new.segments(Kind.FIX))
    if new.failed or NO_CALLS_LEFT in new.output:
        return Rejected("execution", "the new call fails", segments)
    # With no words before it, nothing suggests that it only prepares for the next call.
    if NOTHING_PRINTED in new.output and not new.reasoning.strip():
        return Rejected("execution", "the new call shows nothing", segments)
    if same_calls(new, wrong):
        return Rejected("loop", "it repeats the call that it replaces", segments)
    if _spells_out_answer(case, before, new):
        return Rejected("leak", "its call holds the answer before anything shows it", segments)
    return None


def _spells_out_answer(case: Case, before: Sequence[Exchange], new: Exchange) -> bool:
    """As `print(54)` does, or a search for the gold. Such a call only pretends to find it."""
    seen = "".join([case.attempt.prompt, *(e.said + e.output for e in before), new.reasoning])
    written = " ".join(str(value) for call in new.calls for value in call.arguments.values())
    return case.holds_gold(written) and not case.holds_gold(seen)


def hint_taken(
    kit: Kit, case: Case, before: Sequence[Exchange], failed: Sequence[Exchange], new: Exchange
) -> Rejected | None:
    """A row that leaves an error out cannot use what it said, as in "Did you mean ...?"."""
    attempt, declared = case.attempt, [tool.declaration for tool in kit.kind.offered()]
    known: list[object] = [attempt.system, attempt.prompt, attempt.tools, declared]
    known += [*(e.output for e in before), *(e.said for e in (*before, *failed))]
    errors = (text for call, text in used_in([e for e in failed if e.failed]) if not call.is_python)
    values = (value for call in new.calls for value in call.arguments.values())
    if taken := sorted((_words(errors) & _words(values)) - _words(known)):
        return Rejected("hint", f"the retry uses `{taken[0]}`, which only the error had said")
    return None


def _words(texts: Iterable[object]) -> set[str]:
    return {word for text in texts if text for word in re.findall(r"\w{3,}", str(text).lower())}


def same_calls(one: Exchange, other: Exchange) -> bool:
    first, second = (
        [(call.name, {k: str(v).strip() for k, v in call.arguments.items()}) for call in e.calls]
        for e in (one, other)
    )
    return bool(first) and first == second


async def finished_from(
    kit: Kit,
    case: Case,
    before: Sequence[Exchange],
    wrong: Exchange,
    fix: Exchange,
    origin: Origin,
    sample: int,
) -> Proposal | Rejected:
    """The turns before, the fix, and the policy's own way on. It sees nothing of the mistake."""
    fault = fault_of_call(case, before, wrong, fix) or hint_taken(kit, case, before, [wrong], fix)
    if fault:
        return fault
    rollout, trace = rollout_for(kit, case, sample), [*before, fix]
    rest = (await rollout.finish(trace))[len(trace) :] if fix.replies else []
    said, *outputs = fix.segments(Kind.FIX)
    segments = (*kept(before, case), replace(said, origin=origin), *outputs, *as_turns(rest))
    return failure_in(rest, segments) or Proposal(segments, truncated=rollout.truncated)


def failure_in(new: Sequence[Exchange], segments: tuple[Segment, ...]) -> Rejected | None:
    if any(exchange.failed or NO_CALLS_LEFT in exchange.output for exchange in new):
        return Rejected("execution", "one of its calls fails, or is past the cap", segments)
    return None


async def replays(kit: Kit, case: Case, trace: Sequence[Exchange], start: int) -> bool:
    """Whether each call from `start` on has the same output where it now stands."""
    rollout = rollout_for(kit, case, 0)
    for index, exchange in enumerate(trace[start:], start):
        if not exchange.calls:
            continue
        if (await rollout.run(trace[:index], exchange.said)).output != exchange.output:
            return False
    return True
