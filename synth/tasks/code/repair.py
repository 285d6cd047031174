"""From a failing test to a diagnosis, and to a program that is written with that test in view."""

import io
import re
import tokenize
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from corrigo.storage import spans
from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.corrections import Family
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Kind, Origin, Segment
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.method import Outcome, method
from corrigo.synth.corrections.proposal import Proposal, Rejected, joined, trained
from corrigo.synth.corrections.reflections import reflect, reflected
from corrigo.synth.corrections.routes import Route
from corrigo.synth.corrections.teacher import ask_teacher
from corrigo.synth.diagnosis.calibration import UNMEASURED
from corrigo.synth.diagnosis.locator import Finding, Locator, WrongAttempt
from corrigo.synth.engines.protocol import Finish
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.code.programs import blocks_in, fenced, program_in, without_trials
from corrigo.synth.tasks.code.running import ERROR_TYPES, Failure, limits_of, run_tests
from corrigo.synth.tasks.code.suite import suite_of
from corrigo.synth.tasks.task import chat
from corrigo.synth.tools.sandbox.shell import off_loop

_OPENING, _CLOSING = "```python\n", "\n```"
_LOOKS_BACK = re.compile(
    r"\b(?:fix(?:e[sd])?|correct(?:ed|ion)|bugs?|fail(?:s|ed|ing)|tests?|mistake|changed|updated"
    r"|modified|revised|(?:previous|original) (?:version|program|code|function))\b",
    re.IGNORECASE,
)


async def failure_of(kit: Kit, problem: Problem, attempt: Attempt) -> Failure | None:
    """The journal has it, from the verdict."""
    if attempt.answer is None:
        return None
    limits = limits_of(kit.kind.limits)
    result = await off_loop(run_tests, attempt.answer, suite_of(problem), limits, kit.journal)
    return result.failure


async def _locate(kit: Kit, case: WrongAttempt) -> Finding | None:
    """The step with the program is certain to be wrong. One before it may be wrong too."""
    if (failure := await failure_of(kit, case.problem, case.attempt)) is None:
        return None
    last_line = str(case.attempt.answer).rpartition("\n")[2].strip()
    step = max((index for index, step in enumerate(case.steps) if last_line in step), default=0)
    before = spans.untagged("".join(case.steps[:step])).strip()
    return Finding(
        step=step,
        confidence=UNMEASURED if before else 1.0,
        explanation=_in_own_words(failure),
        error_type=failure.error_type,
        description=f"The reply {ERROR_TYPES[failure.error_type]}.",
        evidence={"kind": "failing test", "test": failure.test, "outcome": failure.outcome},
    )


def _in_own_words(failure: Failure) -> str:
    """As one who tries an example would say it, for a reflection is made from it."""
    if failure.error_type == "wrong_result" and failure.test:
        if claim := re.fullmatch(r"assert ([^\n]+)", failure.test):
            return f"{failure.outcome.removesuffix('.')}, but I need `{claim[1]}`."
        if pair := re.fullmatch(r"Input:\n(.*)\nOutput:\n(.*)", failure.test, re.DOTALL):
            return f"{failure.outcome.removesuffix('.')} for `{pair[1]}`, and not `{pair[2]}`."
    return failure.outcome


LOCATOR = Locator("tests", _locate, cost=0)


@dataclass(frozen=True, kw_only=True)
class CodeCase(Case):
    @cached_property
    def routes(self) -> tuple[Route, ...]:
        """A sibling is lent whole."""
        routes = []
        for sibling in (one for one in self.siblings if one.answer and not one.turns):
            reply = spans.after_thought(sibling.response).strip()
            text = reply if blocks_in(reply) else fenced(str(sibling.answer))
            routes.append(Route((text,), Origin.POLICY, sibling.id))
        return tuple(routes)

    async def states_gold(self, kit: Kit, text: str) -> bool:
        return bool(blocks_in(text))


async def _repaired(kit: Kit, case: Case, retry: int, writer: Origin) -> Outcome:
    """Only the program is kept: the words around it would speak of the test."""
    if (failure := await failure_of(kit, case.problem, case.attempt)) is None:
        return None
    # A small model copies a program that it has just read, so every other try goes without it.
    is_read = writer is Origin.TEACHER or retry % 2
    old = fenced(str(case.attempt.answer)) if is_read else None
    shown = {"program": old, "test": failure.shown, "feedback": failure.feedback}
    if writer is Origin.TEACHER:
        reply = await ask_teacher(kit, case, "correct_program", retry, None, **shown)
        text, truncated = reply.text, reply.truncated
    else:
        assert kit.policy is not None
        ask = kit.prompts.render("correct_program", question=case.problem.question, **shown)
        request = replace(
            kit.request(ask, purpose="correct_program", retry=retry),
            messages=chat(ask, case.attempt.system),
            prefix=_OPENING,
            sampling=replace(kit.sampling, stop=(_CLOSING,)),
            thinking=False,
        )
        completion = await kit.policy.complete(request)
        text, truncated = _OPENING + completion.text, completion.finish is Finish.LENGTH
    suite = suite_of(case.problem)
    if (program := program_in(text, suite)) is None:
        return Rejected("format", "the reply holds no program")
    fix = trained(fenced(without_trials(program, suite)), Kind.FIX, writer)
    evidence = {"shown": failure.test, "guidance": failure.feedback}
    return Proposal((*case.kept(train=False), fix), truncated=truncated, evidence=evidence)


@method(Family.INTERVENTION, needs="policy", asks={"policy": ["correct_program"]})
async def repair_program(kit: Kit, case: Case, retry: int) -> Outcome:
    return await _repaired(kit, case, retry, Origin.POLICY)


@method(Family.INTERVENTION, needs="teacher", asks={"teacher": ["correct_program"]})
async def teacher_program(kit: Kit, case: Case, retry: int) -> Outcome:
    return await _repaired(kit, case, retry, Origin.TEACHER)


@method(Family.REFLECTION, needs="policy", asks={"policy": ["correct_program"]})
async def reflect_and_repair(kit: Kit, case: Case, retry: int) -> Outcome:
    """It shares its calls with `repair_program`."""
    reflection = await reflect(kit, case)
    if isinstance(reflection, Rejected):
        return None if retry else reflection
    repair = await _repaired(kit, case, retry, Origin.POLICY)
    if not isinstance(repair, Proposal):
        return repair
    return reflected(
        case, reflection, repair.segments[-1:], truncated=repair.truncated, evidence=repair.evidence
    )


METHODS = (repair_program, teacher_program, reflect_and_repair)


async def stands_alone(kit: Kit, case: Case, proposal: Proposal) -> str | None:
    """The row will show neither the failing test nor, as a path, the program that failed it."""
    if any(segment.kind is Kind.REFLECTION for segment in proposal.segments):
        ruling = await kit.verifier.acheck(case.problem, joined(proposal.sound_path()))
        if ruling.verdict is not Verdict.CORRECT:
            return "it passes only with the help of the wrong reply's code"
    if "shown" not in proposal.evidence:
        return None
    own = f"{case.problem.question}\n{case.attempt.response}".lower()
    for remark in _remarks(proposal.segments):
        if (words := _LOOKS_BACK.search(remark)) and words[0].lower() not in own:
            return f"a comment speaks of what the row does not show: `{remark[:80]}`"
    return None


def _remarks(segments: tuple[Segment, ...]) -> list[str]:
    """Comments and docstrings."""
    found = []
    for block in blocks_in(joined(s for s in segments if s.kind is Kind.FIX)):
        with suppress(SyntaxError, tokenize.TokenError):
            for token in tokenize.generate_tokens(io.StringIO(block["code"]).readline):
                if token.string.startswith(("#", '"""', "'''")):
                    found.append(token.string)
    return found
