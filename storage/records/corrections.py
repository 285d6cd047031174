"""Corrections, and the proposals that did not become one."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from corrigo.storage.records.segments import Segment
from corrigo.storage.records.table import Json, table


class Family(StrEnum):
    REFLECTION = "reflection"
    INTERVENTION = "intervention"
    ROLLBACK = "rollback"


@table("corrections", key="id")
@dataclass(frozen=True, slots=True, kw_only=True)
class Correction:
    """A training example made from a mistake. It has passed every gate that it lists."""

    id: Annotated[str, "Hash of the attempt, the method and the segments"]
    attempt_id: Annotated[str, "The attempt that it corrects"]
    problem_id: Annotated[str, "Its problem"]
    family: Annotated[Family, "reflection, intervention or rollback"]
    method: Annotated[str, "The method that made it"]
    system: Annotated[str | None, "The system message"] = None
    prompt: Annotated[str, "The user message"]
    segments: Annotated[tuple[Segment, ...], "What follows the prompt"]
    finished: Annotated[bool, "Whether the turn ends here. If not, no end token is trained"]
    error_step: Annotated[int | None, "The step of the attempt at which it was cut"] = None
    replaced: Annotated[str | None, "The text of that step, if a trusted finding names it"] = None
    steps: Annotated[
        tuple[str, ...],
        "The solution without its error, in steps. Empty if its prefix is not shown sound",
    ] = ()
    gates: Annotated[tuple[str, ...], "The checks that it passed"] = ()
    successes: Annotated[int | None, "Continuations from the fix that reached the gold"] = None
    rollouts: Annotated[int | None, "Continuations sampled from the fix"] = None
    control_successes: Annotated[int | None, "The same from the bare prefix"] = None
    control_rollouts: Annotated[int | None, "Continuations sampled from the bare prefix"] = None
    generated_tokens: Annotated[int, "Tokens generated to make and check it"] = 0
    evidence: Annotated[Json, "What else the method recorded"] = Json("{}")


@table("rejections", key="id")
@dataclass(frozen=True, slots=True, kw_only=True)
class Rejection:
    """A proposed correction that failed. Its gate and reason are the row in `decisions`."""

    id: Annotated[str, "The `subject_id` of its decision"]
    attempt_id: Annotated[str, "The attempt that it tried to correct"]
    problem_id: Annotated[str, "Its problem"]
    family: Annotated[Family, "reflection, intervention or rollback"]
    method: Annotated[str, "The method that proposed it"]
    segments: Annotated[tuple[Segment, ...], "The proposal, as far as it got"] = ()
    generated_tokens: Annotated[int, "Tokens generated for it"] = 0
