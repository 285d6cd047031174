"""What a teacher adds: a check on the gold, and more distractors."""

import asyncio
import re
from dataclasses import dataclass, replace
from itertools import combinations

from corrigo.storage import spans
from corrigo.storage.records.attempts import Verdict
from corrigo.storage.records.problems import Problem
from corrigo.synth.engines.protocol import Finish, Request, Sampling
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.task import chat

# Cog-DRIFT: problems that are never solved collect wrong golds, so a majority of three is asked.
_VOTES = 3
_LEAST_TOKENS = 1024
_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\(?[A-J\d]{1,2}[.)])\s+")


@dataclass(frozen=True)
class Audit:
    agreeing: int
    """How many of the teacher's solutions reach the gold."""
    rival: str | None
    """Another answer that most of them reach."""

    @property
    def confirmed(self) -> bool:
        return self.agreeing > _VOTES / 2


async def audit_gold(kit: Kit, problem: Problem) -> Audit:
    assert kit.teacher is not None
    sampling = Sampling(max_tokens=max(kit.sampling.max_tokens, _LEAST_TOKENS))
    request = replace(
        kit.request(kit.task.prompt(problem.question, tools=False), purpose="audit"),
        sampling=sampling,
    )
    replies = await asyncio.gather(
        *(kit.teacher.complete(replace(request, sample=i)) for i in range(_VOTES))
    )
    rulings = [
        await kit.verifier.acheck(problem, r.text) for r in replies if r.finish is Finish.STOP
    ]
    others = [r.answer for r in rulings if r.verdict is Verdict.WRONG and r.answer]
    rivals = [a for a, b in combinations(others, 2) if await kit.verifier.aequal(a, b)]
    return Audit(sum(r.verdict is Verdict.CORRECT for r in rulings), rivals[0] if rivals else None)


async def teacher_distractors(kit: Kit, problem: Problem, count: int) -> list[str]:
    assert kit.teacher is not None
    prompt = kit.prompts.render(
        "reformulate_distractors", question=problem.question, gold=problem.answer, count=count
    )
    reply = await kit.teacher.complete(
        Request(
            messages=chat(prompt), sampling=Sampling(max_tokens=32 * count), purpose="distractors"
        )
    )
    lines = spans.said(reply.text).splitlines()
    whole = lines if reply.finish is Finish.STOP else lines[:-1]
    return [_LIST_MARK.sub("", line).strip() for line in whole if line.strip()][: 2 * count]
