"""Settings of the reformulate stage."""

from typing import Literal, get_args

from pydantic import Field, field_validator

from corrigo.storage.settings import Settings

Format = Literal["choice4", "choice10", "cloze", "hint"]


class ReformulateSettings(Settings):
    """Which problems get a ladder of easier forms, and which rungs it has."""

    formats: tuple[Format, ...] = Field(("choice4", "choice10", "cloze"), min_length=1)
    """Any of `choice4`, `choice10`, `cloze` and `hint`. The open form always comes last."""
    max_pass_rate: float = Field(0, ge=0, le=1)
    """Problems that the policy solves no more often than this are reformulated."""
    samples: int = Field(8, ge=0)
    """Samples from the policy that measure each rung's pass rate. With 0 none is measured."""
    audit: bool = True
    """Have the teacher, if there is one, solve each never-solved problem to check its gold."""

    @field_validator("formats")
    @classmethod
    def _easiest_first(cls, formats: tuple[Format, ...]) -> tuple[Format, ...]:
        return tuple(name for name in get_args(Format) if name in formats)
