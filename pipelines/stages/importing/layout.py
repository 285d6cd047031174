"""Which of a file's columns holds what, and how to say so."""

import functools
import json
import re
from dataclasses import dataclass

from corrigo.pipelines.stages.importing.checkpoints import revision_in
from corrigo.pipelines.stages.importing.settings import Source
from corrigo.storage.errors import UserError
from corrigo.storage.readers.chats import as_chat
from corrigo.storage.readers.columns import Column, dotted
from corrigo.storage.readers.questions import QuestionColumns
from corrigo.synth.tasks.kind import TaskKind

Columns = tuple[Column, ...]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Where several columns may hold one thing, a row must not give two different values."""

    name: str
    source: Source
    question: QuestionColumns
    answer: Columns
    answer_is_marked: bool
    """Whether the gold's column holds solutions, so that unmarked working there is no gold."""
    reference: Columns
    equation: Columns
    options: Columns
    distractors: Columns
    """The wrong answers, where the options are given as those and the gold, in no order."""
    first_position: int | None
    kind: TaskKind
    spec: dict[str, Column]
    """The columns that the kind takes to be part of a problem, by its names for them."""
    response: Columns = ()
    steps: Columns = ()
    thinking: Columns = ()
    prompt: Columns = ()
    """Where the prompt may stand as it was sent. These are kept in `meta` too."""
    system: Columns = ()
    model: Columns = ()
    revision: Columns = ()
    finish_reason: Columns = ()
    tools: Columns = ()
    reward: Columns = ()
    task_id: Columns = ()
    environment: str = ""
    """What tells this file's task 7 from that of another environment."""

    @functools.cached_property
    def checkpoint(self) -> str | None:
        """The revision that the file's path names."""
        return None if "revision" in self.source.columns else revision_in(self.name)

    def by_role(self) -> dict[str, Columns]:
        roles = ("answer", "reference", "equation", "options", "response", "steps", "thinking")
        about: tuple[str, ...] = (
            "distractors",
            "system",
            "model",
            "revision",
            "finish_reason",
            "tools",
        )
        about += ("reward", "task_id") * self.kind.rewarded
        named = {role: getattr(self, role) for role in (*roles, *about)}
        return {"question": tuple(self.question.columns), **named, "spec": (*self.spec.values(),)}

    def describe(self) -> str:
        said = {
            role: (", " if role in ("options", "distractors", "response", "spec") else " or ").join(
                map(dotted, columns)
            )
            for role, columns in self.by_role().items()
            if columns
        }
        said["question"] = " + ".join(" or ".join(map(dotted, p)) for p in self.question.parts)
        if self.answer_is_marked:
            said["answer"] = f"the end of {said['answer']}"
        if self.first_position is not None:
            said["answer"] += f" (an option's position, from {self.first_position})"
        if (self.response or self.steps) and self.checkpoint:
            said.setdefault("revision", f"the path, as {self.checkpoint}")
        if self.kind.needs_gold:
            said.setdefault("answer", "the problem with the same question")
        return "; ".join(f"{role} from {columns}" for role, columns in said.items())

    def ambiguity(self, role: str, line: int, values: dict[Column, str]) -> UserError:
        given = " and ".join(f"`{dotted(c)}` has {text[:40]!r}" for c, text in values.items())
        return UserError(
            f"{self.name}, line {line}: more than one column could hold the {role}, and they "
            f"differ: {given}. {how_to_settle(self.source, role, [*map(dotted, values)])}"
        )


def last_reply(value: object) -> object:
    """What the assistant last said, if the value is a conversation. Else the value."""
    if (chat := as_chat(value)) is None:
        return value
    return chat[-1].text if chat[-1].role == "assistant" and chat[-1].text else None


def how_to_settle(source: Source, role: str, choices: list[str]) -> str:
    def spelt(value: object) -> str:
        bare = isinstance(value, str) and re.fullmatch(r"[A-Za-z_/][\w./-]*", value)
        return str(value) if bare else json.dumps(value, ensure_ascii=False)

    def line(column: str) -> str:
        pairs = {**source.columns, role: column}.items()
        return f"columns: {{{', '.join(f'{key}: {spelt(value)}' for key, value in pairs)}}}"

    first, *others = map(line, choices)
    return f"Say which it is in the recipe:\n  source: {spelt(source.source)}\n  {first}" + "".join(
        f"\n  # or {other}" for other in others
    )
