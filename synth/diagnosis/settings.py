"""Settings of the diagnose stage."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from corrigo.storage.settings import ModelName, Settings
from corrigo.synth.diagnosis.calibration import TRUSTED


class RewardModelSettings(Settings):
    """A process reward model."""

    model: ModelName = Field(min_length=1)
    """A name on the Hugging Face Hub, or a folder."""
    revision: str | None = None
    """A Hub branch, tag or commit."""
    separator: str = Field("\n", min_length=1)
    """What the model was trained to see after each step. The score is read at its last token.
    Qwen2.5-Math-PRM, Skywork's PRM and Math-Shepherd need only `model`."""
    labels: tuple[str, str] | None = None
    """For a language model that scores by its next token: the good token and the bad one."""
    chat: bool = False
    """Whether the question and steps go through the model's chat template."""
    trust_remote_code: bool = False
    """Whether to run the Python code that comes with the model."""


class InjectSettings(Settings):
    """Mistakes made on purpose, as in LEMMA. They are attempts with the purpose `injected`."""

    slips: int = Field(1, ge=0)
    """For each problem: copies of a correct solution with one slip carried through it by rule."""
    written: int = Field(0, ge=0)
    """For each problem: solutions in which the teacher makes a mistake of an observed type."""


class TaxonomySettings(Settings):
    """Clusters of error descriptions, as in MWPES. This loads the `embeddings` model."""

    min_size: int = Field(5, ge=1)
    """The fewest errors for which a cluster is opened."""


class DiagnoseSettings(Settings):
    """How the first wrong step of each wrong attempt is found."""

    locate: tuple[str, ...] = ()
    """Any of `likelihood`, `prm`, `judge`, `rollout`, your own `module:function`, and the task
    kind's locators, which are the default: for `math`, `arithmetic` and `reference`. They run
    cheapest first."""
    confidence: float = Field(TRUSTED, ge=0, le=1)
    """An attempt goes on to the next locator until a finding is this sure. The surest wins.
    It does not change what is trusted."""
    votes: int = Field(3, ge=1)
    """How many times `judge` asks the teacher about a window of steps, at most."""
    rollouts: int = Field(8, ge=1)
    """What `rollout` may sample: so many continuations for each halving of an attempt's steps."""
    calibrate: int = Field(0, ge=0)
    """Try each locator against rollouts on this many wrong attempts, and print its accuracy and
    cost. That record then sets the confidence of `likelihood`, `prm` and `judge`."""
    prm: RewardModelSettings | None = None
    """The model of the `prm` locator."""
    drop_flagged: bool = True
    """Keep correct attempts that hold a false equation or look lucky, and problems whose gold looks
    wrong, out of training. If false they are only noted in `decisions`."""
    inject: InjectSettings | None = None
    """Add mistakes made on purpose."""
    taxonomy: TaxonomySettings | None = None
    """Cluster the errors into kinds that can be followed from version to version."""

    @field_validator("locate", mode="before")
    @classmethod
    def _one_or_many(cls, names: object) -> object:
        return (names,) if isinstance(names, str) else names

    @model_validator(mode="after")
    def _prm_has_a_model(self) -> Self:
        if "prm" in self.locate and self.prm is None:
            raise ValueError("the `prm` locator needs a model. Add `prm: {model: ...}`")
        if self.prm is not None and "prm" not in self.locate:
            raise ValueError("`prm` names a model that nothing uses. Add `prm` to `locate`")
        return self
