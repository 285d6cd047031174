"""What was kept or dropped, and where the rest goes."""

from dataclasses import dataclass
from typing import Annotated

from corrigo.storage.records.table import table


@table("decisions")
@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """A filter's ruling on a row. Views leave out a dropped row and all that derives from it."""

    subject_id: Annotated[str, "The problem, attempt, correction, rejection or variant ruled on"]
    problem_id: Annotated[str, "The subject's problem"]
    attempt_id: Annotated[str | None, "The subject's attempt, if it has one"] = None
    stage: Annotated[str, "The stage that ruled"]
    filter: Annotated[str, "The filter or gate"]
    kept: Annotated[bool, "False drops the subject. True only remarks on it"]
    reason: Annotated[str, "Why, in words"]
    match_id: Annotated[str | None, "What the subject matched"] = None
    score: Annotated[float | None, "The similarity or measure behind the ruling"] = None


@table("rendering")
@dataclass(frozen=True, slots=True, kw_only=True)
class Rendering:
    """How the view `sft` shows corrections. With no row, it shows them as they are stored."""

    render: Annotated[str, "path, or reflection"]


@table("sample_pairs")
@dataclass(frozen=True, slots=True, kw_only=True)
class SamplePair:
    """A right and a wrong sample of one problem, which selection has paired for `preferences`."""

    problem_id: Annotated[str, "The problem"]
    chosen_id: Annotated[str, "The right attempt"]
    rejected_id: Annotated[str, "The wrong attempt. It is in no other such pair"]


@table("placements", key="problem_id")
@dataclass(frozen=True, slots=True, kw_only=True)
class Placement:
    """Where selection sends a problem, with its variants and corrections."""

    problem_id: Annotated[str, "The problem"]
    family_id: Annotated[str, "Shared by problems made from one template"]
    split: Annotated[str, "train or validation"]
    sft: Annotated[bool, "Whether its examples are in the `sft` view"]
    rl: Annotated[bool, "Whether it is in the `rl` view"]
