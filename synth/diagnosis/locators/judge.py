"""The `judge` locator: the teacher names the first wrong step, and its answers vote."""

import asyncio
from collections import Counter
from collections.abc import Awaitable
from dataclasses import replace

from pydantic import BaseModel, Field

from corrigo.synth.diagnosis.calibration import UNMEASURED
from corrigo.synth.diagnosis.error_types import MEANINGS, ErrorType
from corrigo.synth.diagnosis.locator import Finding, Locator, WrongAttempt
from corrigo.synth.diagnosis.teacher import ask
from corrigo.synth.kit import Kit

_FINDS_NO_ERROR = 0


class _Vote(BaseModel):
    explanation: str = Field(min_length=1)
    step: int
    error_type: str
    description: str


async def locate(kit: Kit, case: WrongAttempt) -> Finding | None:
    votes, asked = await _poll(kit, case, None)
    if not votes:
        return None
    tally = Counter(vote.step for vote in votes)
    step = min(tally, key=lambda step: (-tally[step], step))
    if step == _FINDS_NO_ERROR:
        return None
    agreeing = [vote for vote in votes if vote.step == step]
    error_type, spokesman = _type_of(agreeing)
    return Finding(
        step=step - 1,
        # Votes of one model share its blind spots, so their agreement is no record of being right.
        confidence=UNMEASURED * len(agreeing) / asked,
        explanation=spokesman.explanation.strip(),
        error_type=error_type,
        description=spokesman.description.strip() or None,
        evidence={"votes": [vote.step - 1 for vote in votes], "asked": asked},
    )


async def name_type(kit: Kit, case: WrongAttempt, finding: Finding) -> Finding:
    """Have the teacher name a mistake that another locator found and no rule could name."""
    votes, _ = await _poll(kit, case, finding.step + 1)
    error_type, spokesman = _type_of(votes) if votes else (ErrorType.UNKNOWN, None)
    if not spokesman or error_type is ErrorType.UNKNOWN:
        return finding
    return replace(
        finding,
        error_type=error_type,
        description=spokesman.description.strip() or finding.description,
        evidence={**finding.evidence, "typed_by": "judge"},
    )


async def _poll(kit: Kit, case: WrongAttempt, known_step: int | None) -> tuple[list[_Vote], int]:
    """The valid votes, and how many were asked for. A bare majority that agrees ends the poll."""
    prompt = kit.prompts.render(
        "diagnose_judge",
        question=case.question,
        gold=case.gold,
        solution=case.reference or next(iter(case.siblings), None),
        steps=[step.strip() for step in case.steps],
        known_step=known_step,
        types=MEANINGS,
    )
    first, last = (known_step, known_step) if known_step else (_FINDS_NO_ERROR, len(case.steps))

    def vote(sample: int) -> Awaitable[_Vote | None]:
        return ask(
            kit,
            prompt,
            _Vote,
            purpose="judge_step",
            sample=sample,
            limits={
                "explanation": {"maxLength": 400},
                "step": {"minimum": first, "maximum": last},
                "error_type": {"enum": [kind.value for kind in ErrorType]},
                "description": {"maxLength": 150},
            },
            valid=lambda reply: first <= reply.step <= last,
        )

    majority = case.settings.votes // 2 + 1
    votes = list(await asyncio.gather(*map(vote, range(majority))))
    opinions = {v and (_kind(v) if known_step else v.step) for v in votes}
    if len(opinions) > 1 or None in opinions:
        votes += await asyncio.gather(*map(vote, range(majority, case.settings.votes)))
    return [v for v in votes if v], len(votes)


def _type_of(votes: list[_Vote]) -> tuple[ErrorType, _Vote]:
    """The type that most votes give, or unknown, and a vote to speak for it."""
    ((kind, count),) = Counter(map(_kind, votes)).most_common(1)
    spokesman = next(vote for vote in votes if _kind(vote) is kind)
    return kind if 2 * count > len(votes) else ErrorType.UNKNOWN, spokesman


def _kind(vote: _Vote) -> ErrorType:
    name = "_".join(vote.error_type.lower().split())
    return next((kind for kind in ErrorType if kind == name), ErrorType.UNKNOWN)


LOCATOR = Locator(
    "judge",
    locate,
    cost=30,
    needs="teacher",
    calls=lambda s: s.votes,
    prompts=("diagnose_judge",),
    basis=lambda s: s.votes,
)
