"""Settings of training and evaluation."""

import math
from typing import Any, Self

from pydantic import (
    ConfigDict,
    Field,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from corrigo.storage.settings import Location, ModelName, Settings, beside_recipe

_RECOVERY = 0.2


class LoraSettings(Settings):
    """Train a low-rank adapter in place of the whole model."""

    rank: int = Field(16, ge=1)
    """Its rank."""
    alpha: float | None = Field(None, gt=0)
    """Its scale. By default, twice the rank."""
    dropout: float = Field(0, ge=0, lt=1)
    """Dropout on its input."""
    modules: tuple[str, ...] | None = Field(None, min_length=1)
    """The layers to adapt, such as `[q_proj, v_proj]`. By default, every linear layer."""


class StageSettings(Settings):
    """The keys of a stage that are not Corrigo's own are TRL's."""

    model_config = ConfigDict(extra="allow")

    where: str | None = Field(None, min_length=1)
    """An SQL condition on the rows of the stage's view."""

    @model_validator(mode="after")
    def _holds_no_secret(self) -> Self:
        if secret := {"hub_token", "push_to_hub_token"} & self.passed_on().keys():
            raise ValueError(f"`{min(secret)}` would be stored. Set HF_TOKEN in the environment")
        return self

    def passed_on(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class SftSettings(StageSettings):
    """Fine-tuning on the `sft` view. Any other key goes to TRL's `SFTConfig`."""

    mix: dict[str, float] | None = None
    """Shares of the rows by method or family, such as `{reflection: 2, plain: 1}`."""
    max_length: int | None = Field(None, ge=1)
    """Leave out and report rows of more tokens. None is ever cut."""


class DpoSettings(StageSettings):
    """DPO on the `preferences` view. Any other key goes to TRL's `DPOConfig`."""

    max_length: int | None = Field(None, ge=1)
    """Leave out and report pairs of more tokens. None is ever cut."""


class RlSettings(StageSettings):
    """GRPO on the `rl` view. Any other key goes to TRL's `GRPOConfig`."""

    curriculum: bool = True
    """Start each problem on its ladder's starting rung. If false, all are asked in open form."""
    promote_at: float = Field(0.5, gt=0, le=1)
    """The accuracy at which a problem moves up one rung."""
    promote_after: int = Field(8, ge=1)
    """The decided rollouts over which that accuracy is taken."""
    pivot_mask: bool = False
    """Give no loss to the start that a right and a wrong rollout have in common, as R³L does."""
    amplify: bool = False
    """R³L's positive amplification: a correct rollout has advantage 1, whatever its group did."""
    call_caps: tuple[PositiveInt, ...] | None = Field(
        None, min_length=1, exclude_if=lambda caps: caps is None
    )
    """With tools, the most calls for an episode in each equal stage of the run. By default a half,
    three quarters and all of `task.tools.max_calls`."""
    recovery: float = Field(_RECOVERY, ge=0, lt=1, exclude_if=lambda share: share == _RECOVERY)
    """With tools, the largest share of the prompts that end on a failed call and its error."""

    def call_cap(self, most: int, progress: float) -> int:
        """CIR's rising cap, when a share `progress` of the run is done."""
        caps = self.call_caps or [math.ceil(most * quarters / 4) for quarters in (2, 3, 4)]
        return caps[min(int(progress * len(caps)), len(caps) - 1)]


class TrainSettings(Settings):
    """What `corrigo train` does, in the order SFT, DPO, RL. With none of them named, SFT and RL."""

    model: ModelName | None = Field(None, min_length=1)
    """The model to start from: a name on the Hub or a folder. By default, the policy."""
    output: Location | None = None
    """Where weights go. By default, `checkpoints/` in the corpus's folder."""
    lora: LoraSettings | None = None
    """Without it, all weights are trained. A stage's adapter is merged when the stage ends."""
    processes: int = Field(1, ge=1)
    """GPUs to train on, through `accelerate launch`."""
    accelerate: str | None = Field(None, min_length=1)
    """`fsdp` to shard the model over them, or your own Accelerate configuration file."""
    sft: SftSettings | None = None
    """Supervised fine-tuning."""
    dpo: DpoSettings | None = None
    """Preference tuning."""
    rl: RlSettings | None = None
    """Reinforcement learning, rewarded by the verifier."""

    @model_validator(mode="before")
    @classmethod
    def _has_a_stage(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        if all(fields.get(stage) is None for stage in ("sft", "dpo", "rl")):
            return {"sft": {}, "rl": {}, **fields}
        return fields

    @field_validator("accelerate")
    @classmethod
    def _file_beside_recipe(cls, name: str | None, info: ValidationInfo) -> str | None:
        return name if name in (None, "fsdp") else beside_recipe(str(name), info)

    @property
    def accelerate_file(self) -> str | None:
        """The user's own configuration, if that is what `accelerate` names."""
        return None if self.accelerate == "fsdp" else self.accelerate

    def stages(self) -> dict[str, SftSettings | DpoSettings | RlSettings]:
        sections = {"sft": self.sft, "dpo": self.dpo, "rl": self.rl}
        return {name: section for name, section in sections.items() if section is not None}
