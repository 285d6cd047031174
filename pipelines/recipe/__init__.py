"""The recipe: each stage's settings, composed."""

from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from corrigo.filters.settings import Render, ScreenSettings, SelectSettings
from corrigo.pipelines.checks import Checks
from corrigo.pipelines.comparison.settings import CompareSettings
from corrigo.pipelines.distributed.settings import RaySettings
from corrigo.pipelines.stages.importing.settings import ImportSettings, Sources
from corrigo.pipelines.training.settings import EvaluateSettings, LoopSettings
from corrigo.storage.settings import Location, Settings
from corrigo.synth.corrections.settings import CorrectSettings
from corrigo.synth.diagnosis.settings import DiagnoseSettings
from corrigo.synth.embeddings import EmbeddingSettings
from corrigo.synth.engines.budget import Budget
from corrigo.synth.engines.choice import EngineSettings
from corrigo.synth.generation import GenerateSettings
from corrigo.synth.notes.settings import NotesSettings
from corrigo.synth.reformulation.settings import ReformulateSettings
from corrigo.synth.tasks.task import Task, VerifySettings
from corrigo.train.settings import TrainSettings


class Recipe(Settings):
    """What to build. A stage runs when its section is present; `{}` takes its defaults."""

    problems: Sources | None = None
    """Where the problems are."""
    attempts: Sources | None = None
    """Rollouts made elsewhere. They may stand without `problems`."""
    limit: int | None = Field(None, ge=1)
    """Take only the first so many problems."""
    importing: ImportSettings = Field(ImportSettings(), alias="import")
    """How input files are read."""
    overrides: Location | None = None
    """A file that withdraws rows, or replaces golds and verdicts."""
    policy: EngineSettings | None = None
    """The model whose mistakes become data."""
    teacher: EngineSettings | None = None
    """A stronger model, for the methods that can use one."""
    embeddings: EmbeddingSettings = EmbeddingSettings()
    """The model behind semantic screening, error clusters and diversity."""
    task: Task = Task()
    """The prompt and the verifier, shared by generation, exports and training."""
    prompts: dict[str, Location] = {}
    """Your own Jinja files in place of Corrigo's prompts, by name."""
    budget: Budget = Budget()
    """Caps on what one build may spend."""
    verify: VerifySettings = VerifySettings()
    """The verifier's limits. Attempts are always verified."""
    screen: ScreenSettings | None = None
    """Drop duplicates and evaluation questions before any token is spent."""
    generate: GenerateSettings | None = None
    """Sample solutions from the policy."""
    diagnose: DiagnoseSettings | None = None
    """Find and name the first error of each wrong attempt."""
    correct: CorrectSettings | None = None
    """Turn diagnosed attempts into training examples."""
    notes: NotesSettings | None = None
    """Draw lessons from the mistakes, and try problems again with them in view."""
    reformulate: ReformulateSettings | None = None
    """Make easier forms of the problems that the policy never solves."""
    select: SelectSettings | None = None
    """Choose what is trained on."""
    checks: Checks = {}
    """SQL conditions by name, or a list of them. A version that fails one is kept, but does not
    become `latest`."""
    tag: str | None = None
    """A tag to move to each version that passes the checks."""
    runner: Literal["local", "ray"] = "local"
    """`ray` spreads each stage's problems or attempts over a cluster."""
    ray: RaySettings = RaySettings()
    """For `runner: ray`."""
    train: TrainSettings | None = None
    """For `corrigo train`, `loop` and `compare`. `build` ignores it."""
    evaluate: EvaluateSettings = EvaluateSettings()
    """How those three test a model."""
    loop: LoopSettings = LoopSettings()
    """For `corrigo loop`."""
    compare: CompareSettings = CompareSettings()
    """For `corrigo compare`."""

    def correction_needs_met(self) -> list[str]:
        """What the recipe has of the things that a correction method can need."""
        roles = [role for role in ("policy", "teacher") if getattr(self, role)]
        return [*roles, "tools"] if self.policy and self.task.tools else roles

    def render(self) -> Render:
        if self.select:
            return self.select.render
        return "reflection" if self.correct and self.correct.train_on_error else "path"

    @model_validator(mode="before")
    @classmethod
    def _shows_an_error_that_is_trained(cls, fields: Any) -> Any:
        match fields:
            case {"correct": {"train_on_error": True}, "select": dict(select)}:
                return {**fields, "select": {"render": "reflection", **select}}
        return fields

    @model_validator(mode="after")
    def _has_what_its_stages_need(self, info: ValidationInfo) -> Self:
        if not (info.context or {}).get("building", True):
            return self
        if self.problems is None and self.attempts is None:
            raise ValueError("there is nothing to build from. Add `problems:` or `attempts:`")
        if self.generate is not None and self.policy is None:
            raise ValueError("`generate` needs a model. Add `policy: {engine: ..., model: ...}`")
        if self.task.passages and self.task.passages.condense and self.teacher is None:
            raise ValueError(
                "`task.passages.condense` needs a `teacher: {engine: ..., model: ...}`"
            )
        return self
