"""Settings of evaluation and of the loop."""

from typing import Annotated

from pydantic import Field

from corrigo.pipelines.stages.importing.settings import Sources
from corrigo.storage.settings import Settings


class EvaluateSettings(Settings):
    """How `train`, `loop` and `compare` test a model, prompted as `task` says."""

    problems: Sources | None = None
    """The problems. By default, the validation split of the version."""
    limit: int | None = Field(None, ge=1)
    """Take only so many of them."""
    samples: int = Field(4, ge=1)
    """Samples for each problem."""
    branching: int = Field(8, ge=0)
    """Responses over which the branching factor is measured, where the weights are at hand."""


class LoopSettings(Settings):
    """How `corrigo loop` goes from round to round."""

    guidance: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field((1, 0.5, 0.25), min_length=1)
    """`notes.share` for each round of a loop that trains. The last holds for all later rounds."""
    patience: int = Field(2, ge=1)
    """Stop after so many rounds in a row that do not beat the best evaluation."""
