"""A job: all that a training process needs, in one folder."""

from pathlib import Path
from typing import Literal, Self

from corrigo.storage.settings import Settings
from corrigo.synth.generation import GenerateSettings
from corrigo.synth.tasks.task import Task, VerifySettings
from corrigo.train.settings import DpoSettings, LoraSettings, RlSettings, SftSettings

StageName = Literal["sft", "dpo", "rl"]


class Job(Settings):
    stage: StageName
    folder: Path
    model: str
    revision: str | None = None
    lora: LoraSettings | None = None
    sft: SftSettings | None = None
    dpo: DpoSettings | None = None
    rl: RlSettings | None = None
    task: Task = Task()
    verify: VerifySettings = VerifySettings()
    generate: GenerateSettings = GenerateSettings()

    @property
    def settings(self) -> SftSettings | DpoSettings | RlSettings:
        section = {"sft": self.sft, "dpo": self.dpo, "rl": self.rl}[self.stage]
        assert section is not None
        return section

    @property
    def data(self) -> Path:
        return self.folder / "data.parquet"

    @property
    def weights(self) -> Path:
        """It appears, whole, when the job has finished."""
        return self.folder / "model"

    @property
    def steps(self) -> Path:
        """TRL's output folder, with the checkpoints to resume from."""
        return self.folder / "steps"

    @property
    def log(self) -> Path:
        return self.folder / "train.log"

    @property
    def status(self) -> Path:
        """JSON: the `step` reached and the `total`, or the `error` that the user can mend."""
        return self.folder / "status.json"

    @property
    def result(self) -> Path:
        """JSON: `metrics`, `history`, and what it `ran_on`."""
        return self.folder / "result.json"

    def save(self) -> Path:
        path = self.folder / "job.json"
        path.write_text(self.model_dump_json(indent=1))
        return path

    @classmethod
    def load(cls, path: Path) -> Self:
        # The folder may have moved with its corpus.
        return cls.model_validate_json(path.read_text()).model_copy(update={"folder": path.parent})
