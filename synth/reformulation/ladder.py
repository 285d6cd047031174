"""Build a problem's ladder, measure each rung, and choose where the problem starts."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from string import ascii_uppercase

from corrigo.storage.ids import digest
from corrigo.storage.records.attempts import Attempt, Purpose, Verdict
from corrigo.storage.records.decisions import Decision
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Origin
from corrigo.storage.records.table import Json
from corrigo.storage.records.variants import Variant
from corrigo.synth.generation import sample_attempt
from corrigo.synth.kit import Kit
from corrigo.synth.reformulation.choices import make_choices
from corrigo.synth.reformulation.cloze import make_cloze
from corrigo.synth.reformulation.gates import choice_fault, cloze_fault
from corrigo.synth.reformulation.hints import hints_for
from corrigo.synth.reformulation.perturbation import may_be_negative
from corrigo.synth.reformulation.settings import ReformulateSettings
from corrigo.synth.reformulation.teacher import audit_gold, teacher_distractors
from corrigo.synth.reformulation.worded_choices import make_worded_choices
from corrigo.synth.tasks.options import options_in
from corrigo.synth.tools.toolbox import Python

_OPTIONS = {"choice4": 4, "choice10": 10}
# GHPO and SEELE: a group of samples teaches most when about half succeed.
_HINTED_PASS_RATE = 0.5


@dataclass(frozen=True, kw_only=True)
class HardProblem:
    problem: Problem
    samples: int
    successes: int
    wrong_answers: Sequence[str]
    """The policy's, commonest first."""


@dataclass(frozen=True)
class _Rung:
    variant: Variant
    probes: Sequence[Attempt] = ()


async def reformulate(kit: Kit, hard: HardProblem, settings: ReformulateSettings) -> list[object]:
    """The problem's variants, the attempts that measured them, and any decisions about it."""
    problem = hard.problem
    decide = partial(Decision, subject_id=problem.id, problem_id=problem.id, stage="reformulate")
    if not (problem.answer and kit.kind.needs_gold):
        return [decide(filter="gold", kept=True, reason="it has no gold to make a form from")]
    decisions = []
    # The teacher is asked without tools. It can do without Python, but not without facts.
    can_solve = all(isinstance(tool, Python) for tool in kit.kind.offered())
    if kit.teacher and settings.audit and can_solve and not hard.successes:
        audit = await audit_gold(kit, problem)
        if audit.rival:
            reason = f"most of the teacher's solutions reach {audit.rival}, not {problem.answer}"
            return [decide(filter="gold_audit", kept=False, reason=reason)]
        if not audit.confirmed:
            reason = "the teacher's solutions agree neither on the gold nor on another answer"
            decisions.append(decide(filter="gold_audit", kept=True, reason=reason))

    offered = await _offered_distractors(kit, hard, settings)
    made = await asyncio.gather(
        *(_rung(kit, problem, name, offered, settings.samples) for name in settings.formats)
    )
    rungs = [rung for rung in made if isinstance(rung, _Rung)]
    decisions += [
        decide(filter=name, kept=True, reason=f"it has no {name} form: {reason}")
        for name, reason in zip(settings.formats, made, strict=True)
        if isinstance(reason, str)
    ]
    if not rungs:
        return [*decisions]
    open_form = _variant(kit, problem, "open", problem.question)
    variants = [*(rung.variant for rung in rungs), _rated(open_form, hard.samples, hard.successes)]
    start = starting_rung(variants)
    return [
        *(replace(v, rung=index, start=index == start) for index, v in enumerate(variants)),
        *(probe for rung in rungs for probe in rung.probes),
        *decisions,
    ]


def starting_rung(ladder: Sequence[Variant]) -> int:
    """The hardest rung that gives a signal above guessing, or else the first not yet mastered."""
    unmastered = [index for index, variant in enumerate(ladder) if variant.pass_rate != 1]
    giving_signal = [i for i in unmastered if (ladder[i].pass_rate or 0) > (ladder[i].chance or 0)]
    return max(giving_signal, default=min(unmastered, default=len(ladder) - 1))


async def _offered_distractors(
    kit: Kit, hard: HardProblem, settings: ReformulateSettings
) -> dict[str, Origin]:
    offered = dict.fromkeys(hard.wrong_answers, Origin.POLICY)
    wanted = max(_OPTIONS.get(name, 0) for name in settings.formats) - 1
    if kit.teacher and len(offered) < wanted:
        for answer in await teacher_distractors(kit, hard.problem, wanted):
            offered.setdefault(answer, Origin.TEACHER)
    return offered


async def _rung(
    kit: Kit, problem: Problem, name: str, offered: dict[str, Origin], samples: int
) -> _Rung | str:
    """A measured rung, or the reason why the problem cannot take this form."""
    if name == "hint":
        return await _hint_rung(kit, problem, samples)
    variant = (
        await _choice(kit, problem, name, offered) if name in _OPTIONS else _cloze(kit, problem)
    )
    return variant if isinstance(variant, str) else await _measured(kit, problem, variant, samples)


async def _choice(
    kit: Kit, problem: Problem, name: str, offered: dict[str, Origin]
) -> Variant | str:
    if options_in(problem.question) or problem.answer.casefold() in ("yes", "no"):
        return "the question has options of its own"
    count, signed = _OPTIONS[name], may_be_negative(problem.question)
    if (rivals := await kit.kind.rivals(problem)) is None:
        choices = await make_choices(
            kit.verifier, problem.answer, offered, count, problem.id, signed=signed
        )
    elif problem.answer.casefold() in problem.question.casefold():
        return "the question names the gold, which would then stand out"
    else:
        offered = dict.fromkeys(rivals, Origin.TEMPLATE) | offered
        choices = await make_worded_choices(kit.verifier, problem, offered, count)
    if choices is None:
        return "too few distractors could be proved wrong"
    if fault := await choice_fault(kit.verifier, problem.answer, choices.options):
        return fault
    lettered = zip(ascii_uppercase, choices.options, strict=False)
    question = kit.prompts.render("reformulate_choice", question=problem.question, options=lettered)
    variant = _variant(kit, problem, name, question, origins=choices.origins)
    return replace(variant, options=choices.options, chance=1 / len(choices.options))


def _cloze(kit: Kit, problem: Problem) -> Variant | str:
    cloze = make_cloze(problem.answer, problem.id)
    if cloze is None:
        return "the gold has fewer than two digits"
    if fault := cloze_fault(problem.answer, cloze.pattern, cloze.blank):
        return fault
    question = kit.prompts.render(
        "reformulate_cloze", question=problem.question, pattern=cloze.pattern, blank=cloze.blank
    )
    return replace(
        _variant(kit, problem, "cloze", question, pattern=cloze.pattern), chance=cloze.chance
    )


async def _hint_rung(kit: Kit, problem: Problem, samples: int) -> _Rung | str:
    rung: _Rung | str = "it has no reference with a step that stops short of the answer"
    facts = kit.kind.known_facts(problem)
    template = "reformulate_fact" if facts else "reformulate_hint"
    for hint in facts or hints_for(problem):
        question = kit.prompts.render(template, question=problem.question, hint=hint)
        rung = await _measured(
            kit, problem, _variant(kit, problem, "hint", question, hint=hint), samples
        )
        if (rung.variant.pass_rate or 0) >= _HINTED_PASS_RATE:
            break
    return rung


def _variant(kit: Kit, problem: Problem, name: str, question: str, **evidence: object) -> Variant:
    prompt = kit.task.prompt(question)
    return Variant(
        id=digest("variant", problem.id, name, prompt),
        problem_id=problem.id,
        format=name,
        rung=0,
        start=False,
        prompt=prompt,
        answer=problem.answer,
        evidence=Json(json.dumps(evidence)),
    )


async def _measured(kit: Kit, problem: Problem, variant: Variant, samples: int) -> _Rung:
    probe = partial(
        sample_attempt,
        kit,
        problem,
        variant_id=variant.id,
        prompt=variant.prompt,
        purpose=Purpose.PROBE,
    )
    probes = await asyncio.gather(*(probe(index=i) for i in range(samples if kit.policy else 0)))
    successes = sum(attempt.verdict is Verdict.CORRECT for attempt in probes)
    return _Rung(_rated(variant, len(probes), successes), probes)


def _rated(variant: Variant, samples: int, successes: int) -> Variant:
    if not samples:
        return variant
    return replace(variant, samples=samples, successes=successes, pass_rate=successes / samples)
