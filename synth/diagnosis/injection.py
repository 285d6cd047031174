"""LEMMA's mistake augmentation: wrong attempts made on purpose, each with its diagnosis."""

import asyncio
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from pydantic import BaseModel, Field

from corrigo.storage.ids import digest
from corrigo.storage.records.attempts import BY_RULE, Attempt, Purpose, Verdict
from corrigo.storage.records.problems import Problem
from corrigo.synth.diagnosis.calibration import UNMEASURED
from corrigo.synth.diagnosis.cascade import as_diagnosis, diagnose
from corrigo.synth.diagnosis.error_types import AUGMENTED, MEANINGS, ErrorType
from corrigo.synth.diagnosis.locator import Finding, WrongAttempt
from corrigo.synth.diagnosis.settings import DiagnoseSettings, InjectSettings
from corrigo.synth.diagnosis.teacher import ask
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.trace import as_turns

LOCATOR = "injected"
_SPARE_TRIES = 8
_GIVES_ITSELF_AWAY = re.compile(
    r"\b(?:mistak|incorrect|wrong|erroneous|error|deliberate|intentional|forg[eo]t|the student)",
    re.IGNORECASE,
)


class _Written(BaseModel):
    steps: list[str] = Field(min_length=2, max_length=30)
    wrong_step: int
    explanation: str = Field(min_length=1)
    description: str


@dataclass(frozen=True)
class _Draft:
    model: str
    steps: tuple[str, ...]
    finding: Finding


async def inject(
    kit: Kit,
    settings: InjectSettings,
    problem: Problem,
    siblings: Sequence[str],
    observed: Mapping[str, float],
    locating: DiagnoseSettings | None = None,
) -> list[object]:
    """Attempts and their diagnoses. `observed` weighs the error types to imitate."""
    rng = random.Random(problem.id)
    made: dict[str, list[object]] = {}
    for solution in [*siblings, *filter(None, [problem.reference])]:
        versions = kit.kind.of(problem, solution).slips(problem, solution, rng)
        for steps, finding in islice(versions, settings.slips + _SPARE_TRIES):
            if len(made) >= settings.slips:
                break
            draft = _Draft(BY_RULE, steps, finding)
            if attempt := await _if_wrong(kit, problem, draft, made):
                made[attempt.response] = [attempt, as_diagnosis(attempt, LOCATOR, draft.finding)]
    weights = [observed.get(kind, 0) for kind in AUGMENTED]
    kinds = random.Random(problem.id).choices(
        AUGMENTED, weights if any(weights) else None, k=settings.written
    )
    solution = problem.reference or next(iter(siblings), "")
    writing = (_write(kit, problem, solution, kind, index) for index, kind in enumerate(kinds))
    for written in await asyncio.gather(*writing):
        if written and (attempt := await _if_wrong(kit, problem, written, made)):
            # Where it went wrong is only the teacher's word, until a locator bears that out.
            case = WrongAttempt(
                attempt=attempt,
                problem=problem,
                siblings=tuple(siblings),
                settings=locating or DiagnoseSettings(),
            )
            found = await diagnose(kit, case, {LOCATOR: written.finding})
            if found is None or not found.trusted:
                found = as_diagnosis(attempt, LOCATOR, written.finding)
            made[attempt.response] = [attempt, replace(found, locator=LOCATOR)]
    return [record for records in made.values() for record in records]


async def inject_into_trace(kit: Kit, count: int, problem: Problem, right: Attempt) -> list[object]:
    """As in AEGIS. Each copy keeps the prompt under which the right trace was written."""
    made: dict[str, list[object]] = {}
    versions = kit.kind.spoilt(kit, problem, right, random.Random(problem.id))
    while versions and len(made) < count and (version := await anext(versions, None)):
        trace, finding = version
        draft = _Draft(BY_RULE, tuple(turn.said + turn.output for turn in trace), finding)
        copied = {"system": right.system, "prompt": right.prompt}
        turns = as_turns(trace) if trace[1:] else None
        if attempt := await _if_wrong(kit, problem, draft, made, turns=turns, **copied):
            made[attempt.response] = [attempt, as_diagnosis(attempt, LOCATOR, finding)]
    return [record for records in made.values() for record in records]


async def _write(
    kit: Kit, problem: Problem, solution: str, kind: ErrorType, sample: int
) -> _Draft | None:
    assert kit.teacher is not None

    def believable(reply: _Written) -> bool:
        hints = _GIVES_ITSELF_AWAY.findall(" ".join(reply.steps))
        given_away = any(hint.lower() not in problem.question.lower() for hint in hints)
        in_range = 1 <= reply.wrong_step <= len(reply.steps)
        return in_range and not given_away and all(step.strip() for step in reply.steps)

    prompt = kit.prompts.render(
        "diagnose_inject",
        question=problem.question,
        gold=problem.answer,
        solution=solution,
        meaning=MEANINGS[kind],
        instruction=kit.task.prompt("", tools=False).strip(),
    )
    reply = await ask(kit, prompt, _Written, purpose="inject", sample=sample, valid=believable)
    if reply is None:
        return None
    steps = (*(f"{step.strip()}\n" for step in reply.steps[:-1]), reply.steps[-1].strip())
    finding = Finding(
        step=reply.wrong_step - 1,
        confidence=UNMEASURED,
        explanation=reply.explanation.strip(),
        error_type=kind,
        description=reply.description.strip() or None,
    )
    slip = kit.kind.of(problem).slip_in(problem.question, steps)
    if slip and slip.step <= finding.step:
        finding = slip
    elif kind is ErrorType.CALCULATION:
        finding = replace(finding, error_type=ErrorType.UNKNOWN)
    return _Draft(kit.teacher.model, steps, finding)


async def _if_wrong(
    kit: Kit, problem: Problem, draft: _Draft, made: Mapping[str, object], **fields: Any
) -> Attempt | None:
    response = "".join(draft.steps)
    prompt = kit.task.prompt(problem.question)
    attempt = Attempt(
        id=digest("injected", problem.id, kit.task.system, prompt, response),
        problem_id=problem.id,
        model=draft.model,
        purpose=Purpose.INJECTED,
        sample_index=len(made),
        system=kit.task.system,
        prompt=prompt,
        response=response,
        steps=draft.steps,
    )
    attempt = await kit.verifier.verified(problem, replace(attempt, **fields))
    return attempt if attempt.verdict is Verdict.WRONG and response not in made else None
