"""Rollback for a thinking model that the length limit cut off."""

from dataclasses import replace
from itertools import takewhile

from corrigo.storage import spans
from corrigo.storage.records.corrections import Family
from corrigo.storage.records.segments import Kind, Origin, Segment
from corrigo.storage.sql import literal
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal, trained
from corrigo.synth.corrections.rollouts import go_on
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.doubts import count_options

_TAKES = f"""attempt.verdict = 'truncated' AND attempt.turns IS NULL
AND regexp_matches(attempt.response, {literal(f"{spans.OPENS}|{spans.CLOSES}")})"""
# A shorter step, such as "Let me check.", recurs in sound thinking too.
_LOOP_WORDS = 8


@method(Family.ROLLBACK, needs="policy", takes=_TAKES)
async def finish_thought(kit: Kit, case: Case, retry: int) -> Outcome:
    """Close the thought where it had reached the answer. If it had not, the policy carries on."""
    if count_options(case.problem.question, case.problem.answer):
        return None  # A thought weighs every option, and a few tries would hit the right one.
    attempt, sound = case.attempt, _before_any_loop(case.attempt.steps[:-1])
    place = await _after_the_answer(kit, case, sound)
    if place and not retry:
        start = attempt.before(place).rstrip()
        closing = spans.marks_in(attempt.response).closing
        answer = await go_on(kit, case, start + closing, 0)
        # The tag is put there for the policy, and is what the row has to teach it.
        ending = trained(closing + answer.text.lstrip(), Kind.CONTINUATION, Origin.POLICY)
        evidence = {"closed_after": place}
        return Proposal((_kept(case, start), ending), truncated=answer.truncated, evidence=evidence)
    start = attempt.before(sound)
    rest = await go_on(kit, case, start, retry - bool(place))
    # Nothing shows that the way so far was a good one, so it gets no loss.
    segments = (replace(_kept(case, start), train=False), rest.segment())
    return Proposal(segments, truncated=rest.truncated, evidence={"carried_on_after": sound})


def _kept(case: Case, start: str) -> Segment:
    return trained(start, Kind.PREFIX, case.attempt.origin)


def _before_any_loop(steps: tuple[str, ...]) -> int:
    """How many steps come before the first that repeats an earlier one."""
    seen = set()
    for index, step in enumerate(steps):
        if len(words := tuple(step.split())) >= _LOOP_WORDS and words in seen:
            return index
        seen.add(words)
    return len(steps)


async def _after_the_answer(kit: Kit, case: Case, count: int) -> int | None:
    """The place after the thought's last statement of the gold.

    A first statement is often a coincidence, and so is an early one that it never comes back to.
    """
    steps = list(takewhile(lambda step: not spans.closings(step), case.attempt.steps[:count]))
    for place in range(len(steps), len(steps) // 2, -1):
        if await case.states_gold(kit, steps[place - 1]):
            return place
    return None
