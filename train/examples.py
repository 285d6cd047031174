"""A training example, and the pieces that every trainer and format cuts it into."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any, Self

from corrigo.storage import spans
from corrigo.storage.records.segments import Role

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

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        """From a row of the `sft` view. Only the assistant's own text is ever trained."""
        segments = (segment for segment in row["segments"] if segment["text"])
        turns = tuple(
            Turn(Role(role), joined(Run(s["text"], s["train"] and role == "assistant") for s in of))
            for role, of in groupby(segments, key=itemgetter("role"))
        )
        return cls(row["system"], row["prompt"], turns, row["finished"])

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
        if self.turns[-1].role is not Role.ASSISTANT:
            return LeftOut("the last turn is not the assistant's")
        return None


def text_of(runs: Iterable[Run]) -> str:
    return "".join(run.text for run in runs)


def joined(runs: Iterable[Run]) -> tuple[Run, ...]:
    """Neighbours with one mask as one run, so that no border is left where none is needed."""
    filled = (run for run in runs if run.text)
    return tuple(Run(text_of(same), train) for train, same in groupby(filled, lambda r: r.train))
