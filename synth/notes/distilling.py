"""Draw a note from a group of like mistakes, each beside a right solution to its problem."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from corrigo.storage.ids import digest
from corrigo.storage.records.notes import Note, Status
from corrigo.storage.records.problems import TOPIC_KEYS
from corrigo.storage.records.segments import Origin
from corrigo.storage.records.table import Json
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.leaks import leaks
from corrigo.synth.diagnosis.teacher import ask
from corrigo.synth.kit import Kit

_LONGEST = {"topic": 80, "trigger": 160, "action": 240}


@dataclass(frozen=True, kw_only=True)
class Group:
    """Wrong attempts with one kind of mistake."""

    key: str
    cluster_id: int | None
    description: str
    error_type: str
    errors: int
    cases: Sequence[Case]
    """A few of them, each at another problem."""


class _Lesson(BaseModel):
    topic: str
    trigger: str
    action: str


async def distil(kit: Kit, group: Group) -> Note:
    """The teacher writes it if there is one that can. It is refused if it holds an answer."""
    assert kit.policy_identity is not None
    written = await _by_the_teacher(kit, group) if kit.teacher else None
    lesson = written or _from_the_evidence(kit, group)
    parts = {name: " ".join(text.split()) for name, text in lesson.model_dump().items()}
    leaked = [c for c in group.cases if await leaks(kit, c, "\n".join(parts.values()))]
    # A template is shown no problem, so a number in it can be an answer only by chance.
    leaked = leaked if written or any(map(str.isdigit, "".join(parts.values()))) else []
    evidence = {
        "group": group.key,
        "mistake": group.description,
        "errors": group.errors,
        "policy": kit.policy_identity.revision,
    }
    return Note(
        id=digest("note", parts, kit.policy_identity.fingerprint),
        topic=parts["topic"],
        trigger=parts["trigger"],
        action=parts["action"],
        origin=Origin.TEACHER if written else Origin.TEMPLATE,
        status=Status.REFUSED if leaked else Status.REJECTED,
        reason=f"it holds the answer to {leaked[0].problem.id}" if leaked else "it is untried",
        problem_ids=tuple(case.problem.id for case in group.cases),
        attempt_ids=tuple(case.attempt.id for case in group.cases),
        cluster_id=group.cluster_id,
        evidence=Json(json.dumps(evidence, ensure_ascii=False, sort_keys=True)),
    )


async def _by_the_teacher(kit: Kit, group: Group) -> _Lesson | None:
    examples = [
        {
            "question": case.problem.question,
            "wrong": (case.prefix + case.wrong_step).strip(),
            "explanation": case.diagnosis.explanation if case.diagnosis else "",
            "right": "\n".join(case.routes[-1].steps) if case.routes else None,
        }
        for case in group.cases
    ]
    return await ask(
        kit,
        kit.prompts.render("notes_distil", mistake=group.description, examples=examples),
        _Lesson,
        purpose="notes_distil",
        limits={name: {"minLength": 1, "maxLength": most} for name, most in _LONGEST.items()},
        valid=lambda lesson: all(
            0 < len(text.strip()) <= _LONGEST[name] for name, text in lesson.model_dump().items()
        ),
    )


def _from_the_evidence(kit: Kit, group: Group) -> _Lesson:
    metas = [json.loads(case.problem.meta) for case in group.cases]
    topics = Counter(str(meta[key]) for meta in metas for key in TOPIC_KEYS if meta.get(key))
    kind, _, detail = group.description.partition(": ")
    text = kit.prompts.render(
        "notes_template",
        error_type=group.error_type,
        kind=kind,
        detail=detail or kind,
        topic=next((t for t, n in topics.most_common(1) if 2 * n > len(metas)), None),
        **dict.fromkeys(["subject", "trigger", "action"])
        | kit.kind.lesson(group.error_type, kind, group.cases),
    )
    topic, trigger, action = (*text.split("\n", 2), "", "")[:3]
    return _Lesson(topic=topic, trigger=trigger, action=action)
