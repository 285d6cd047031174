"""Show notes to the policy, and keep its successes without them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.corrections import Correction, Family, Rejection
from corrigo.storage.records.decisions import Decision
from corrigo.storage.records.notes import Note
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Kind, Origin
from corrigo.synth.corrections.case import Case, open_case
from corrigo.synth.corrections.correcting import Record, correct
from corrigo.synth.corrections.method import Method, Outcome
from corrigo.synth.corrections.proposal import Proposal, Rejected, trained
from corrigo.synth.corrections.settings import CorrectSettings
from corrigo.synth.kit import Kit
from corrigo.synth.prompts import Prompts
from corrigo.synth.tasks.task import Task

METHOD = "note_guided"
STAGE = "guide"
_SPEAKS_OF_NOTES = re.compile(r"\b(?:tips?|notes|advice|reminders?|lessons?|the note)\b", re.I)
_QUOTED_WORDS = 5


def guided_prompt(prompts: Prompts, task: Task, problem: Problem, notes: Sequence[Note]) -> str:
    prompt = task.prompt(problem.question)
    return prompts.render("notes_guidance", notes=notes, prompt=prompt) if notes else prompt


async def standing_alone(
    kit: Kit, problem: Problem, attempt: Attempt, notes: Sequence[Note]
) -> list[Record]:
    """A correct guided attempt as an answer to the plain prompt, if it passes the gates so."""

    async def propose(kit: Kit, case: Case, retry: int) -> Outcome:
        segments = attempt.turns or (trained(attempt.response, Kind.CONTINUATION, Origin.POLICY),)
        if trace := _trace_of_guidance(problem, attempt, notes):
            return Rejected("guidance", f"it shows that it was guided: `{trace}`", segments)
        return Proposal(segments, evidence={"notes": [note.id for note in notes]})

    case = open_case(
        kit.kind,
        problem=problem,
        attempt=replace(attempt, prompt=kit.task.prompt(problem.question)),
        settings=CorrectSettings(tries=1),
    )
    records = await correct(kit, case, [[Method(METHOD, Family.REFLECTION, propose)]])
    return [_accounted(record, attempt) for record in records]


def _accounted(record: Record, attempt: Attempt) -> Record:
    if isinstance(record, Correction | Rejection):
        return replace(record, generated_tokens=attempt.completion_tokens or 0)
    return replace(record, stage=STAGE) if isinstance(record, Decision) else record


def _trace_of_guidance(problem: Problem, attempt: Attempt, notes: Sequence[Note]) -> str | None:
    """Words that the question or a tool's output holds are no sign of it."""
    outputs = (turn.text for turn in attempt.turns or () if turn.kind is Kind.TOOL_OUTPUT)
    given = "\n".join([problem.question, *outputs]).lower()
    for mention in _SPEAKS_OF_NOTES.finditer(attempt.response):
        if mention[0].lower().removeprefix("the ").removesuffix("s") not in given:
            return mention[0]
    advice = set().union(*(_runs(f"{note.trigger} {note.action}") for note in notes))
    quoted = (advice - _runs(given)) & _runs(attempt.response)
    return " ".join(min(quoted)) if quoted else None


def _runs(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return set(zip(*(words[start:] for start in range(_QUOTED_WORDS)), strict=False))
