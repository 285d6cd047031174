"""The `judge` locator: the teacher names the first wrong step that is never taken back.

A long thought is read a window at a time. It holds many slips that it mends later, so the windows
after a slip are asked whether they do, and if so the search goes on from there.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from itertools import accumulate

from pydantic import BaseModel, Field

from corrigo.storage import spans
from corrigo.synth.diagnosis.calibration import confidence_of
from corrigo.synth.diagnosis.error_types import ErrorType
from corrigo.synth.diagnosis.locator import Finding, Locator, WrongAttempt
from corrigo.synth.diagnosis.teacher import ask
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.trace import exchanges_of
from corrigo.synth.tools.toolbox import shown

_FINDS_NO_ERROR = 0
# In characters: a window is about 2,000 tokens, and a glimpse of what is around it 300.
_WINDOW, _GLIMPSE = 6_000, 900
_MOST_SUSPECTS = 4
# Of one turn's outputs, so that a window holds several turns.
_OUTPUT = 1_200


class _Vote(BaseModel):
    explanation: str = Field(min_length=1)
    step: int
    error_type: str
    description: str


class _Sequel(BaseModel):
    explanation: str
    taken_back: bool


async def locate(kit: Kit, case: WrongAttempt) -> Finding | None:
    start = 0
    mended: list[int] = []
    while start < len(case.steps) and len(mended) < _MOST_SUSPECTS:
        window = _window(_as_read(kit, case), start)
        finding = await _first_in(kit, case, window)
        if finding is None:
            start = window.stop
        elif await _is_taken_back(kit, case, finding, window.stop):
            start = finding.step + 1
            mended.append(finding.step)
        elif mended:
            return replace(finding, evidence={**finding.evidence, "taken_back": mended})
        else:
            return finding
    return None


def _as_read(kit: Kit, case: WrongAttempt) -> Sequence[str]:
    """The steps as the teacher reads them, with a tool's words set apart from the model's."""
    exchanges = exchanges_of(case.attempt.turns or ())
    if not kit.kind.by_turn or len(exchanges) != len(case.steps):
        return case.steps
    return [
        f"{one.said.strip()}\nReturned: {shown(one.output, _OUTPUT)}" if one.replies else one.said
        for one in exchanges
    ]


def _window(steps: Sequence[str], start: int) -> range:
    sizes = accumulate(map(len, steps[start:]))
    return range(start, start + max(1, sum(size <= _WINDOW for size in sizes)))


async def _first_in(kit: Kit, case: WrongAttempt, window: range) -> Finding | None:
    votes, asked = await _poll(kit, case, window, None)
    if not votes:
        return None
    tally = Counter(vote.step for vote in votes)
    step = min(tally, key=lambda step: (-tally[step], step))
    if step == _FINDS_NO_ERROR:
        return None
    agreeing = [vote for vote in votes if vote.step == step]
    error_type, spokesman = _type_of(kit, agreeing)
    # Votes of one model share its blind spots. Only calibration can give their agreement a worth.
    kind = "judge, undisputed" if len(agreeing) == asked else "judge, disputed"
    return Finding(
        step=window[step - 1],
        confidence=confidence_of(kind),
        explanation=spokesman.explanation.strip(),
        error_type=error_type,
        description=spokesman.description.strip() or None,
        evidence={
            "kind": kind,
            "votes": [window[vote.step - 1] if vote.step else -1 for vote in votes],
            "asked": asked,
        },
    )


async def _is_taken_back(kit: Kit, case: WrongAttempt, finding: Finding, start: int) -> bool:
    steps = _as_read(kit, case)
    while start < len(steps):
        window = _window(steps, start)
        prompt = kit.prompts.render(
            "diagnose_judge_later",
            question=case.question,
            wrong_step=_plain(steps[finding.step]),
            explanation=finding.explanation,
            later="\n".join(_plain(steps[index]) for index in window),
        )
        limits = {"explanation": {"maxLength": 300}}
        sequel = await ask(
            kit, prompt, _Sequel, purpose="judge_later", limits=limits, thinking=kit.task.thinking
        )
        if sequel and sequel.taken_back:
            return True
        start = window.stop
    return False


def _plain(text: str) -> str:
    """A thinking tag in a prompt would be read as the teacher's own."""
    return spans.untagged(text).strip()


async def name_type(kit: Kit, case: WrongAttempt, finding: Finding) -> Finding:
    """Have the teacher name a mistake that another locator found and no rule could name."""
    window = _window(_as_read(kit, case), 0)
    if finding.step not in window:
        window = _window(_as_read(kit, case), finding.step)
    votes, _ = await _poll(kit, case, window, window.index(finding.step) + 1)
    error_type, spokesman = _type_of(kit, votes) if votes else (ErrorType.UNKNOWN, None)
    if not spokesman or error_type == ErrorType.UNKNOWN:
        return finding
    return replace(
        finding,
        error_type=error_type,
        description=spokesman.description.strip() or finding.description,
        evidence={**finding.evidence, "typed_by": "judge"},
    )


async def _poll(
    kit: Kit, case: WrongAttempt, window: range, known_step: int | None
) -> tuple[list[_Vote], int]:
    """The valid votes, and how many were asked for. A bare majority that agrees ends the poll."""
    steps = [_plain(step) for step in _as_read(kit, case)]
    sibling = next((spans.after_thought(text).strip() for text in case.siblings), None)
    prompt = kit.prompts.render(
        "diagnose_turns" if kit.kind.by_turn else "diagnose_judge",
        question=case.question,
        gold=case.gold,
        feedback=case.attempt.feedback,
        solution=case.reference or sibling,
        steps=steps[window.start : window.stop],
        lead_in="\n".join(steps[: window.start])[-_GLIMPSE:],
        ending="\n".join(steps[window.stop :])[-_GLIMPSE:],
        known_step=known_step,
        types=kit.kind.error_types,
    )
    first, last = (known_step, known_step) if known_step else (_FINDS_NO_ERROR, len(window))

    def vote(sample: int) -> Awaitable[_Vote | None]:
        return ask(
            kit,
            prompt,
            _Vote,
            purpose="judge_step",
            sample=sample,
            thinking=kit.task.thinking,
            limits={
                "explanation": {"maxLength": 400},
                "step": {"minimum": first, "maximum": last},
                "error_type": {"enum": [*kit.kind.error_types, ErrorType.UNKNOWN.value]},
                "description": {"maxLength": 150},
            },
            valid=lambda reply: first <= reply.step <= last,
        )

    majority = case.settings.votes // 2 + 1
    votes = list(await asyncio.gather(*map(vote, range(majority))))
    opinions = {v and (_kind(kit, v) if known_step else v.step) for v in votes}
    if len(opinions) > 1 or None in opinions:
        votes += await asyncio.gather(*map(vote, range(majority, case.settings.votes)))
    return [v for v in votes if v], len(votes)


def _type_of(kit: Kit, votes: list[_Vote]) -> tuple[str, _Vote]:
    """The type that most votes give, or unknown, and a vote to speak for it."""
    ((kind, count),) = Counter(_kind(kit, vote) for vote in votes).most_common(1)
    spokesman = next(vote for vote in votes if _kind(kit, vote) == kind)
    return kind if 2 * count > len(votes) else ErrorType.UNKNOWN, spokesman


def _kind(kit: Kit, vote: _Vote) -> str:
    name = "_".join(vote.error_type.lower().split())
    return name if name in kit.kind.error_types else ErrorType.UNKNOWN


LOCATOR = Locator(
    "judge",
    locate,
    cost=30,
    needs="teacher",
    calls=lambda s: s.votes,
    prompts=("diagnose_judge",),
    basis=lambda s: s.votes,
    uses_gold=True,
    is_calibrated=False,
)
BY_TURN = replace(LOCATOR, prompts=("diagnose_turns", "diagnose_judge_later"))
