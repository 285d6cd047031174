"""Settings of a comparison."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from corrigo.pipelines.stages.importing.settings import Sources
from corrigo.storage.settings import Settings

BASE, PLAIN, DEFAULT = "base", "plain", "default"


class CompareSettings(Settings):
    """What `corrigo compare` tries. It tests on `evaluate.problems`."""

    arms: dict[str, dict[str, Any]] = {}
    """Your own arms by name, each as changes to this recipe, such as `{select.render: reflection}`.
    `base`, `plain` and `default` are always there."""
    tune: dict[str, Annotated[tuple[Any, ...], Field(min_length=1)]] = {}
    """Training settings to choose for each arm on validation, each with the values to try, such as
    `{train.sft.learning_rate: [1.0e-4, 4.0e-4]}`."""
    validation: Sources | None = None
    """The problems on which arms and settings are chosen. By default, the validation split."""
    seeds: int = Field(3, ge=1)
    """How many times each tested arm is trained."""
    split_test: bool = False
    """Give each seed its own share of the test, so that more seeds cost no more replies."""
    temperature: float = Field(0, ge=0)
    """At 0, a model gives one greedy reply to a problem. Above it, `evaluate.samples` replies."""
    _folder: Path = PrivateAttr(default_factory=Path)

    @property
    def folder(self) -> Path:
        """Where the paths in an arm's changes count from."""
        return self._folder

    @model_validator(mode="after")
    def _remembers_its_folder(self, info: ValidationInfo) -> Self:
        if self.arms or self.tune:
            self._folder = (info.context or {}).get("folder", Path.cwd())
        return self

    @field_validator("arms")
    @classmethod
    def _have_names_of_their_own(cls, arms: dict[str, Any]) -> dict[str, Any]:
        if taken := arms.keys() & {BASE, PLAIN, DEFAULT}:
            raise ValueError(f"`{min(taken)}` is always there. Give your arm another name")
        return arms

    @field_validator("tune")
    @classmethod
    def _is_about_training(cls, tune: dict[str, Any]) -> dict[str, Any]:
        for path in tune:
            if not path.startswith("train."):
                raise ValueError(f"`{path}` is no setting under `train`. Make it an arm instead")
        return tune
