"""Easier forms of hard problems."""

from dataclasses import dataclass
from typing import Annotated

from corrigo.storage.records.table import Json, table


@table("variants", key="id")
@dataclass(frozen=True, slots=True, kw_only=True)
class Variant:
    """One rung of a problem's ladder. Every ladder ends at the open form."""

    id: Annotated[str, "Hash of the problem, the format and the prompt"]
    problem_id: Annotated[str, "The problem"]
    format: Annotated[str, "choice4, choice10, cloze, hint or open"]
    rung: Annotated[int, "Its place on the ladder, from 0 at the easiest"]
    start: Annotated[bool, "Whether the problem starts on this rung"]
    prompt: Annotated[str, "The user message"]
    answer: Annotated[str, "The gold answer: a value, never an option's letter"]
    options: Annotated[tuple[str, ...] | None, "The choices, in the order shown"] = None
    chance: Annotated[float | None, "The pass rate of blind guessing"] = None
    samples: Annotated[int | None, "Samples drawn from the policy"] = None
    successes: Annotated[int | None, "How many of them were correct"] = None
    pass_rate: Annotated[float | None, "successes / samples"] = None
    evidence: Annotated[Json, "How it was made"] = Json("{}")
