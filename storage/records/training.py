"""What training and repeated rounds leave behind."""

from dataclasses import dataclass
from typing import Annotated

from corrigo.storage.records.table import Json, table


@table("notes", key="id")
@dataclass(frozen=True, slots=True, kw_only=True)
class Note:
    """A short lesson drawn from mistakes. It holds no answer."""

    id: Annotated[str, "Hash of its text"]
    topic: Annotated[str, "The kind of problem"]
    trigger: Annotated[str, "When it applies"]
    action: Annotated[str, "What to do then"]
    evidence: Annotated[Json, "The rows that it was drawn from"] = Json("{}")


@table("runs", key="id")
@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """One stage of training or evaluation. Runs are kept beside the versions, not in them."""

    id: Annotated[str, "The run"]
    stage: Annotated[str, "sft, dpo, rl or eval"]
    version: Annotated[str | None, "The version that it read, such as v3"] = None
    model: Annotated[str, "The model that it started from or evaluated"]
    checkpoint: Annotated[str | None, "Where its weights are"] = None
    metrics: Annotated[Json, "What it measured"] = Json("{}")
