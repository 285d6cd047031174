"""What training and evaluation leave behind."""

from dataclasses import dataclass
from typing import Annotated

from corrigo.storage.records.table import Json, added, table


@dataclass(frozen=True, slots=True, kw_only=True)
class Score:
    problem_id: Annotated[str, "The problem"]
    samples: Annotated[int, "Samples drawn"]
    successes: Annotated[int, "Those that were correct"]


@table("runs", key="id")
@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """One stage of training or evaluation. Runs are kept beside the versions, not in them."""

    id: Annotated[str, "Hash of the stage, its model, its data and its settings"]
    stage: Annotated[str, "sft, dpo, rl, eval, or compare for an arm's result"]
    version: Annotated[str | None, "The version that it read, such as v3"] = None
    model: Annotated[str, "The model that it started from or evaluated"]
    checkpoint: Annotated[str | None, "Where the weights that it made or evaluated are"] = None
    metrics: Annotated[
        Json, "What it measured: `loss`, `reward`, or `pass@1` with `pass@1_low` and `pass@1_high`"
    ] = Json("{}")
    after: Annotated[str | None, "Of an evaluation, the stage that made its model, or base"] = None
    problems: Annotated[str | None, "Of an evaluation, where its problems came from"] = None
    scores: Annotated[tuple[Score, ...] | None, "Of an evaluation, each problem's result"] = None
    history: Annotated[Json, "Of training, a list of what was logged, each with its `step`"] = Json(
        "[]"
    )
    settings: Annotated[Json, "The settings that it ran with"] = Json("{}")
    loop: Annotated[str | None, "The loop that it was part of"] = None
    round: Annotated[int | None, "Its round there, from 1. Round 0 is the starting model"] = None
    comparison: Annotated[str | None, "The comparison that it was measured for"] = added()
    arm: Annotated[str | None, "The arm of a comparison that it belongs to"] = added()
    seed: Annotated[int | None, "The seed of that arm's training, from 0"] = added()
    split: Annotated[str | None, "In a comparison, validation or test"] = added()
    finished: Annotated[str, "When it ended, in UTC"]
    seconds: Annotated[float, "How long its last stretch took"]
