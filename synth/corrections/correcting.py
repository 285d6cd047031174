"""Run methods on a problem's cases: propose, check, retry, and keep a record of all of it."""

import asyncio
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from corrigo.storage.errors import UserError
from corrigo.storage.ids import digest
from corrigo.storage.records.corrections import Correction, Family, Rejection
from corrigo.storage.records.decisions import Decision
from corrigo.storage.records.segments import Kind, Segment
from corrigo.storage.records.table import Json
from corrigo.synth.corrections import gates
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.early_tries import EarlyTries
from corrigo.synth.corrections.method import Method
from corrigo.synth.corrections.proposal import Proposal, Rejected, joined
from corrigo.synth.corrections.rollouts import successes
from corrigo.synth.engines.counting import Counted
from corrigo.synth.engines.protocol import BudgetSpent, RequestFailed
from corrigo.synth.kit import Kit
from corrigo.synth.steps import split_steps
from corrigo.synth.tasks.doubts import count_options
from corrigo.synth.tasks.trace import exchanges_of

Record = Correction | Rejection | Decision | RequestFailed | BudgetSpent
"""A lost request costs only its own entry, so it is handed back beside the others' rows."""


async def correct(kit: Kit, case: Case, entries: Sequence[Sequence[Method]]) -> list[Record]:
    """At most one correction for each entry, from the first of its methods that holds."""
    if case.is_guess and count_options(case.problem.question, case.problem.answer):
        return []  # A few retries from anywhere would hit the right option by chance.
    if case.settings.stop_at_first:
        entries = [[method for entry in entries for method in entry]]
    results = await asyncio.gather(*(_until_one_holds(kit, case, entry) for entry in entries))
    return [record for records in results for record in records]


def without_duplicates(records: Iterable[Record]) -> Iterator[Record]:
    """Two attempts that are cut at the same place can get the same correction. One stays."""
    first: dict[tuple[str, str], Correction] = {}
    # One that names its wrong step also gives a pair, so it goes before a guess.
    for record in sorted(dict.fromkeys(records), key=lambda r: not getattr(r, "replaced", True)):
        if not isinstance(record, Correction):
            yield record
            continue
        twin = first.setdefault((record.prompt, joined(record.segments)), record)
        if twin is record:
            yield record
            continue
        rejection = Rejection(
            id=record.id,
            attempt_id=record.attempt_id,
            problem_id=record.problem_id,
            family=record.family,
            method=record.method,
            segments=record.segments,
            generated_tokens=record.generated_tokens,
        )
        yield rejection
        yield _decision(rejection, "duplicate", "another correction has the same text", twin.id)


async def _until_one_holds(kit: Kit, case: Case, methods: Sequence[Method]) -> list[Record]:
    tries = [
        (method, retry)
        for method in methods
        # A method for traces may still reflect on a failed call, which is no guess.
        if not (case.is_guess and method.family is Family.REFLECTION and method.needs != "tools")
        for retry in range(case.settings.tries)
    ]
    records: list[Record] = []
    given_up = None
    async with EarlyTries((partial(_try, kit, case, *one) for one in tries), kit.has_room) as early:
        for number, (method, _) in enumerate(tries):
            if method is given_up:
                continue
            try:
                result = await early.result(number)
            except (RequestFailed, BudgetSpent) as error:
                return [*records, error]
            if isinstance(result, Correction):
                return [*records, result]
            records += result or ()
            # The same prefix would fail every later try, at the price of its tokens.
            if result is None or result[1].filter == "prefix":
                given_up = method
    return records


async def _try(
    kit: Kit, case: Case, method: Method, retry: int
) -> Correction | tuple[Rejection, Decision] | None:
    policy, teacher = (Counted(engine) if engine else None for engine in (kit.policy, kit.teacher))
    kit = replace(kit, policy=policy, teacher=teacher)
    outcome: object = await method(kit, case, retry)
    if isinstance(outcome, Proposal):
        outcome = await _judge(kit, case, method, outcome)
    elif outcome is None:
        return None
    tokens = sum(meter.completion_tokens for meter in (policy, teacher) if meter)
    if isinstance(outcome, Correction):
        return replace(outcome, generated_tokens=tokens)
    if not isinstance(outcome, Rejected):
        raise UserError(
            f"correct.methods: `{method.name}` gave a {type(outcome).__name__}. "
            "A method returns a Proposal, a Rejected or None."
        )
    rejection = Rejection(
        id=digest("rejection", case.attempt.id, method.name, retry),
        attempt_id=case.attempt.id,
        problem_id=case.problem.id,
        family=method.family,
        method=method.name,
        segments=outcome.segments,
        generated_tokens=tokens,
    )
    return rejection, _decision(rejection, outcome.gate, outcome.reason)


async def _judge(kit: Kit, case: Case, method: Method, proposal: Proposal) -> Correction | Rejected:
    proposal = replace(proposal, segments=tuple(s for s in proposal.segments if s.text))
    sound = gates.is_vouched_for(case, proposal) and not gates.prefix_flaws(case, proposal)
    if not sound:
        proposal = proposal.with_prefix_masked()
    passed = await gates.check(kit, case, proposal)
    if isinstance(passed, Rejected):
        return passed
    evidence = dict(proposal.evidence)
    if proposal.restart:
        evidence["restart"] = True
    # A solution written from scratch has no cut, and so no step that it replaces.
    is_cut = case.diagnosis is not None and proposal.prefix == case.prefix
    replaced, steps = case.wrong_step, _steps(proposal)
    if gates.is_of_a_trace(case, proposal):
        turn, place = case.turn_at(len(proposal.start))
        said = case.exchanges[turn].said
        # One that goes on after the last turn's output keeps that turn, and so replaces nothing.
        is_cut, replaced = turn == case.turn and place <= len(said), said[place:]
        evidence["turn"], steps = turn, _turns(proposal) if kit.kind.by_turn else ()
    row = Correction(
        id=digest("correction", case.attempt.id, method.name, _plain(proposal.segments)),
        attempt_id=case.attempt.id,
        problem_id=case.problem.id,
        family=method.family,
        method=method.name,
        system=case.attempt.system,
        prompt=case.attempt.prompt,
        segments=proposal.segments,
        finished=proposal.finished,
        error_step=case.cut if is_cut else None,
        replaced=replaced if is_cut and not case.is_guess else None,
        steps=steps if sound or proposal.restart else (),
        gates=passed,
    )
    probe = proposal.probe if proposal.finished else joined(proposal.sound_path())
    if probe is not None:
        rescued = await _rescue(kit, case, probe, row)
        if isinstance(rescued, Rejected):
            return rescued
        row, evidence["continuations"] = rescued
    return replace(row, evidence=Json(json.dumps(evidence, ensure_ascii=False, sort_keys=True)))


async def _rescue(
    kit: Kit, case: Case, start: str, row: Correction
) -> tuple[Correction, list[str]] | Rejected:
    """InT's test of a step, with a control that InT lacks. A step that fails needs no control."""
    if kit.policy is None:
        return Rejected("rescue", "with no policy, no rollout can test it", row.segments)
    rollouts = case.settings.rollouts
    prefix = joined(s for s in row.segments if s.kind is Kind.PREFIX)
    reached = await successes(kit, case, prefix, start[len(prefix) :])
    if not reached:
        return Rejected("rescue", f"0 of {rollouts} continuations reached the gold", row.segments)
    control = len(await successes(kit, case, prefix))
    if control > len(reached):
        reason = (
            f"{len(reached)} of {rollouts} continuations reached the gold; {control} did without it"
        )
        return Rejected("control", reason, row.segments)
    row = replace(
        row,
        gates=(*row.gates, "rescue", "control"),
        successes=len(reached),
        rollouts=rollouts,
        control_successes=control,
        control_rollouts=rollouts,
    )
    return row, reached


def _steps(proposal: Proposal) -> tuple[str, ...]:
    return tuple(step for segment in proposal.sound_path() for step in split_steps(segment.text))


def _turns(proposal: Proposal) -> tuple[str, ...]:
    """Empty if one of them is masked, as a failed call in the prefix is."""
    path = proposal.sound_path()
    sound = all(segment.train or segment.kind is Kind.TOOL_OUTPUT for segment in path)
    return tuple(exchange.said + exchange.output for exchange in exchanges_of(path) if sound)


def _plain(segments: Iterable[Segment]) -> list[object]:
    return [(s.text, s.role, s.kind, s.origin, s.train) for s in segments]


def _decision(rejection: Rejection, gate: str, reason: str, match: str | None = None) -> Decision:
    return Decision(
        subject_id=rejection.id,
        problem_id=rejection.problem_id,
        attempt_id=rejection.attempt_id,
        stage="correct",
        filter=gate,
        kept=False,
        reason=reason,
        match_id=match,
    )
