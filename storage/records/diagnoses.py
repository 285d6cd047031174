"""Where an attempt first went wrong, and how."""

from dataclasses import dataclass
from typing import Annotated

from corrigo.storage.records.table import Json, table


@table("diagnoses", key="attempt_id")
@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis:
    """The first wrong step of a wrong attempt. One that no locator could place has no row."""

    attempt_id: Annotated[str, "The attempt"]
    problem_id: Annotated[str, "Its problem"]
    first_error_step: Annotated[int, "Index into the attempt's `steps`, from 0"]
    locator: Annotated[str, "The locator whose finding won"]
    confidence: Annotated[float, "The estimated chance that the step is the right one"]
    error_type: Annotated[str, "One of LEMMA's twelve types, or unknown"]
    explanation: Annotated[str, "The evidence in words"]
    expression: Annotated[str | None, "The calculation at fault, as the step writes it"] = None
    stated: Annotated[str | None, "The value that the step gives or uses"] = None
    expected: Annotated[str | None, "The value that it should have been, where that is known"] = (
        None
    )
    step_values: Annotated[
        tuple[float, ...] | None, "A score for each step, from rollouts or a reward model"
    ] = None
    evidence: Annotated[Json, "What else the locator found"] = Json("{}")
