"""A training example, and the pieces that every trainer and format cuts it into."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any, Self

from corrigo.storage import spans
from corrigo.storage.records.segments import Kind, Role
from corrigo.synth.tools.calls import native_calls

_SIDES = ("chosen", "rejected")


@dataclass(frozen=True, slots=True)
class LeftOut:
    """Why a row cannot be used, worded to follow a count: "12 rows left out: ..."."""

    reason: str


@dataclass(frozen=True, slots=True)
class Run:
    """Text that is either all trained or all masked."""

    text: str
    train: bool


@dataclass(frozen=True, slots=True)
class Turn:
    role: Role
    runs: tuple[Run, ...]

    @property
    def text(self) -> str:
        return text_of(self.runs)

    def thinks(self, marks: spans.Marks) -> bool:
        return self.role is Role.ASSISTANT and marks.set_off(self.text)

    def opened(self) -> "Turn":
        """With the opening tag of its thought, if the prompt that it answered had written that."""
        opening = spans.missing_opening(self.text) if self.role is Role.ASSISTANT else ""
        return Turn(self.role, joined([Run(opening, self.runs[0].train), *self.runs]))


@dataclass(frozen=True, slots=True)
class Example:
    system: str | None
    prompt: str
    turns: tuple[Turn, ...]
    finished: bool
    tools: tuple[dict[str, Any], ...] | None = None
    """None for those of the task."""
    after: tuple[Turn, ...] = ()
    """What a tool or a user said after the last reply. Nothing can be learnt from it."""

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        """From a row of the `sft` view. Only the assistant's own text is ever trained."""
        turns = list(_turns(row["segments"]))
        end = max((n for n, t in enumerate(turns, 1) if t.role is Role.ASSISTANT), default=0)
        said, after = tuple(turns[:end]), tuple(turns[end:])
        finished = bool(row["finished"] or after)
        return cls(row["system"], row["prompt"], said, finished, own_tools(row), after)

    @classmethod
    def sides_of(cls, row: Mapping[str, Any]) -> list[Self]:
        """The chosen and rejected sides of a row of `preferences`. Only endings are trained."""
        before = row["history"] or [{"text": row["prefix"], "role": "assistant"}]
        masked = [{**segment, "train": False} for segment in before]
        endings = ({"text": row[side], "role": "assistant", "train": True} for side in _SIDES)
        return [cls.from_row({**row, "segments": [*masked, ending]}) for ending in endings]

    def respelled(self, marks: spans.Marks = spans.USUAL) -> Self:
        """With its thoughts set off as the model that is trained sets off its own."""
        asked = f"{self.system}{self.prompt}"

        def respell(turn: Turn) -> Turn:
            runs = (Run(spans.respelled(r.text, marks, asked), r.train) for r in turn.runs)
            return Turn(turn.role, joined(runs) or turn.runs)

        turns = (respell(turn) if turn.role is Role.ASSISTANT else turn for turn in self.turns)
        return replace(self, turns=tuple(turns))

    def thinks(self, marks: spans.Marks = spans.USUAL) -> bool:
        return any(turn.thinks(marks) for turn in self.turns)

    def fault(self) -> LeftOut | None:
        """What makes the example useless in any format."""
        if not any(run.train for turn in self.turns for run in turn.runs):
            return LeftOut("nothing is trained")
        return None


def own_tools(row: Mapping[str, Any]) -> tuple[dict[str, Any], ...] | None:
    """Those that a trace declares. One that writes its calls in words of its own needs none."""
    if isinstance(declared := row.get("tools"), str):
        return tuple(json.loads(declared))
    is_trace = any(segment.get("kind") == Kind.TOOL_OUTPUT for segment in row["segments"])
    return () if is_trace and not any(native_calls(s["text"]) for s in row["segments"]) else None


def _turns(segments: Iterable[Mapping[str, Any]]) -> Iterator[Turn]:
    filled = (segment for segment in segments if segment["text"])
    groups = [(Role(role), list(of)) for role, of in groupby(filled, key=itemgetter("role"))]
    for number, (role, group) in enumerate(groups, 1):
        may_train = role is Role.ASSISTANT
        runs = [
            Run(s["text"], may_train and s["train"] and s.get("kind") != Kind.TOOL_OUTPUT)
            for s in group
        ]
        if role is Role.TOOL:  # Each of several calls has a message of its own in reply.
            yield from (Turn(role, (run,)) for run in runs)
            continue
        if number < len(groups) and runs[-1].text.strip():
            # That line break only parts the turns where they are joined into one text.
            runs[-1] = replace(runs[-1], text=runs[-1].text.removesuffix("\n"))
        yield Turn(role, joined(runs))


def text_of(runs: Iterable[Run]) -> str:
    return "".join(run.text for run in runs)


def joined(runs: Iterable[Run]) -> tuple[Run, ...]:
    """Neighbours with one mask as one run, so that no border is left where none is needed."""
    filled = (run for run in runs if run.text)
    return tuple(Run(text_of(same), train) for train, same in groupby(filled, lambda r: r.train))
