"""Run the locators, cheapest first, until one is sure enough."""

import inspect
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from corrigo.storage.errors import CorrigoError, UserError, did_you_mean
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.diagnoses import Diagnosis
from corrigo.storage.records.table import Json
from corrigo.synth.diagnosis.calibration import TRUSTED, share_right
from corrigo.synth.diagnosis.error_types import ErrorType
from corrigo.synth.diagnosis.locator import Finding, Locator, WrongAttempt
from corrigo.synth.diagnosis.locators import judge, likelihood, prm, rollout
from corrigo.synth.diagnosis.settings import DiagnoseSettings
from corrigo.synth.kit import Kit
from corrigo.synth.plugins import function_version, load_function
from corrigo.synth.tasks.kind import TaskKind

_OF_ANY_KIND = (likelihood.LOCATOR, prm.LOCATOR, rollout.LOCATOR)


def locators_for(settings: DiagnoseSettings, kind: TaskKind) -> list[Locator]:
    """Those that the settings name, or else the kind's own, cheapest first."""
    judging = judge.BY_TURN if kind.by_turn else judge.LOCATOR
    known = {locator.name: locator for locator in (*kind.locators, judging, *_OF_ANY_KIND)}
    for name in settings.locate:
        if ":" in name:
            basis = partial(_version, name)
            known[name] = Locator(name, partial(_call_own, name), basis=basis)
        elif name not in known:
            raise UserError(
                f"diagnose.locate: `{name}` is not a locator of this kind of task, or a "
                f"`module:function`. {did_you_mean(name, known)}"
            )
    names = settings.locate or [locator.name for locator in kind.locators]
    return sorted((one for one in known.values() if one.name in names), key=lambda one: one.cost)


def _version(name: str, _: DiagnoseSettings) -> str:
    return function_version(name)


async def diagnose(
    kit: Kit, case: WrongAttempt, known: Mapping[str, Finding] | None = None
) -> Diagnosis | None:
    """`known` are findings that were made elsewhere, by name. They compete with the rest."""
    if not case.steps:
        return None
    findings = dict(known or {})
    own = kit.kind.of(case.problem, case.attempt.response).locators
    for locator in locators_for(case.settings, kit.kind):
        if locator in kit.kind.locators and locator not in own and not case.settings.locate:
            continue
        if findings:
            surest = max(findings.values(), key=lambda finding: finding.confidence)
            if surest.confidence >= case.settings.confidence:
                break
            case = replace(case, suspect=surest.step, suspicion=surest.confidence)
        if finding := await locator.locate(kit, case):
            findings[locator.name] = _calibrated(locator, finding, case)
    if not findings:
        return None
    name, finding = _combine(findings)
    if finding.error_type == ErrorType.UNKNOWN and "judge" in case.settings.locate:
        judged = findings.get("judge")
        if not judged or judged.step != finding.step:
            finding = await judge.name_type(kit, case, finding)
    return as_diagnosis(case.attempt, name, finding)


def _calibrated(locator: Locator, finding: Finding, case: WrongAttempt) -> Finding:
    record = case.record.get((locator.name, finding.kind), (0, 0))
    if locator.is_calibrated or (share := share_right(*record)) is None:
        return finding
    return replace(finding, confidence=share, evidence={**finding.evidence, "record": record})


def as_diagnosis(attempt: Attempt, locator: str, finding: Finding) -> Diagnosis:
    return Diagnosis(
        attempt_id=attempt.id,
        problem_id=attempt.problem_id,
        first_error_step=finding.step,
        locator=locator,
        confidence=round(finding.confidence, 4),
        trusted=finding.confidence >= TRUSTED,
        error_type=finding.error_type,
        explanation=finding.explanation,
        description=finding.description,
        expression=finding.expression,
        stated=finding.stated,
        expected=finding.expected,
        step_values=finding.step_values,
        evidence=Json(json.dumps(finding.evidence, sort_keys=True, default=str)),
    )


def _combine(findings: dict[str, Finding]) -> tuple[str, Finding]:
    """The surest finding settles the step. The cheapest that can type it supplies the words."""
    if len(findings) == 1:
        return next(iter(findings.items()))
    surest = max(findings, key=lambda name: findings[name].confidence)
    step, confidence = findings[surest].step, findings[surest].confidence
    agreeing = [name for name, finding in findings.items() if finding.step == step]
    typed = (name for name in agreeing if findings[name].error_type != ErrorType.UNKNOWN)
    winner = next(typed, surest)
    others = {
        name: {"step": finding.step, "confidence": round(finding.confidence, 4)}
        for name, finding in findings.items()
        if name != winner
    }
    values = [finding.step_values for finding in findings.values() if finding.step_values]
    # What rollouts from this step came to is of use to corrections, whoever wins.
    sampled = findings[rollout.LOCATOR.name].evidence if rollout.LOCATOR.name in agreeing else {}
    outcomes = {"outcomes": sampled["outcomes"]} if sampled else {}
    return winner, replace(
        findings[winner],
        confidence=confidence,
        step_values=values[-1] if values else None,
        evidence={**findings[winner].evidence, **outcomes, "others": others},
    )


async def _call_own(name: str, kit: Kit, case: WrongAttempt) -> Finding | None:
    where = f"diagnose.locate: `{name}`, on attempt {case.attempt.id},"
    try:
        finding = load_function(name)(kit, case)
        if inspect.isawaitable(finding):
            finding = await finding
    except CorrigoError:
        raise
    except Exception as error:
        raise UserError(
            f"{where} raised {type(error).__name__}: {error}. A locator takes (kit, case)."
        ) from None
    if finding is None:
        return None
    if not isinstance(finding, Finding):
        raise UserError(
            f"{where} gave a {type(finding).__name__}. It must give None or a "
            "`corrigo.synth.diagnosis.case.Finding`."
        )
    if finding.step not in range(len(case.steps)) or not 0 <= finding.confidence <= 1:
        raise UserError(
            f"{where} gave step {finding.step!r} with confidence {finding.confidence!r}. The step "
            f"must be from 0 to {len(case.steps) - 1}, and the confidence from 0 to 1."
        )
    if finding.error_type not in (types := [*kit.kind.error_types, ErrorType.UNKNOWN]):
        raise UserError(
            f"{where} gave the error type {finding.error_type!r}. Choose from: {', '.join(types)}."
        )
    return finding
