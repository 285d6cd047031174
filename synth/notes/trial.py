"""Admit a note to the bank only if the bank then wins on problems that gave no note."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from corrigo.storage.records.attempts import Purpose, Verdict
from corrigo.storage.records.notes import Note, Status
from corrigo.storage.records.problems import Problem
from corrigo.synth.generation import sample_attempt
from corrigo.synth.kit import Kit
from corrigo.synth.notes.bank import Bank
from corrigo.synth.notes.guiding import guided_prompt
from corrigo.synth.pass_rates import paired_gain


async def consider(
    kit: Kit, bank: Bank, note: Note, judges: Sequence[Problem], samples: int
) -> tuple[Bank, list[Note]]:
    """The bank afterwards, and the notes whose rows are new or have changed."""
    if note.status is Status.REFUSED:
        return bank, [note]
    if twin := bank.twin_of(note):
        merged = replace(
            twin,
            problem_ids=tuple(dict.fromkeys(twin.problem_ids + note.problem_ids)),
            attempt_ids=tuple(dict.fromkeys(twin.attempt_ids + note.attempt_ids)),
        )
        absorbed = replace(
            note, status=Status.REPLACED, reason="merged into its twin", rival_id=twin.id
        )
        return bank.with_note(merged, twin), [merged, *[absorbed] * (note.id != twin.id)]
    rival = bank.rival_of(note)
    updated = bank.with_note(note, rival)
    note = replace(note, rival_id=rival.id if rival else None)
    fair = [problem for problem in judges if problem.id not in note.problem_ids]
    changed = [
        (problem, before, after)
        for problem, before, after in zip(
            fair, bank.retrieve(fair), updated.retrieve(fair), strict=True
        )
        if before != after
    ]
    if not changed:
        return bank, [replace(note, reason="no trial problem is shown it", trial_problems=0)]
    without, with_it = await asyncio.gather(
        asyncio.gather(*(_pass_rate(kit, p, before, samples) for p, before, _ in changed)),
        asyncio.gather(*(_pass_rate(kit, p, after, samples) for p, _, after in changed)),
    )
    gain = paired_gain(without, with_it, level=2 * bank.settings.confidence - 1)
    verdict = (
        "it wins" if gain.low > 0 else "its gain may be chance" if gain.value > 0 else "no gain"
    )
    note = replace(
        note,
        status=Status.ACCEPTED if gain.low > 0 else Status.REJECTED,
        reason=f"{verdict}: {100 * gain.value:+.1f} points, {samples} samples a problem",
        trial_problems=len(changed),
        score_with=fmean(with_it),
        score_without=fmean(without),
    )
    if note.status is Status.REJECTED:
        return bank, [note]
    beaten = [replace(rival, status=Status.REPLACED, reason=f"{note.id} beat it")] if rival else []
    return bank.with_note(note, rival), [note, *beaten]


async def _pass_rate(kit: Kit, problem: Problem, notes: Sequence[Note], samples: int) -> float:
    """With no notes these are the build's plain attempts, which the journal has already."""
    attempts = await asyncio.gather(
        *(
            sample_attempt(
                kit,
                problem,
                prompt=guided_prompt(kit.prompts, kit.task, problem, notes),
                index=index,
                purpose=Purpose.GUIDED if notes else Purpose.PLAIN,
            )
            for index in range(samples)
        )
    )
    return fmean(attempt.verdict is Verdict.CORRECT for attempt in attempts)
