"""The experience bank: lessons drawn from mistakes, and the trials that admitted them."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from corrigo.storage.records.table import Json, table


class Status(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    REFUSED = "refused"
    REPLACED = "replaced"


@table("notes", key="id")
@dataclass(frozen=True, slots=True, kw_only=True)
class Note:
    """A short lesson drawn from mistakes. Only accepted notes are ever shown to a model."""

    id: Annotated[str, "Hash of its text and the policy that it was tried on"]
    topic: Annotated[str, "The kind of problem"]
    trigger: Annotated[str, "When it applies"]
    action: Annotated[str, "What to do then"]
    origin: Annotated[str, "What wrote it: teacher or template"]
    status: Annotated[
        Status,
        "accepted; rejected by its trial; refused untried, as for a leak; or replaced by a rival",
    ]
    reason: Annotated[str, "Why it has that status"]
    problem_ids: Annotated[tuple[str, ...], "The problems that it came from, and never guides"] = ()
    attempt_ids: Annotated[tuple[str, ...], "The attempts that it came from"] = ()
    cluster_id: Annotated[int | None, "The error cluster that it came from"] = None
    rival_id: Annotated[str | None, "The near-duplicate that it competed with"] = None
    trial_problems: Annotated[int | None, "Validation problems whose prompt it changed"] = None
    score_with: Annotated[float | None, "Their pass rate with it in the bank"] = None
    score_without: Annotated[float | None, "Their pass rate with the bank as it was"] = None
    evidence: Annotated[Json, "What else it was drawn from, and the model that it was tried on"] = (
        Json("{}")
    )
