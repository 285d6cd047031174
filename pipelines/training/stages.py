"""Run one stage of training, unless its weights are there already, and record it."""

import json
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.training.checkpoints import engine_for, output_folder
from corrigo.pipelines.training.evaluation import now
from corrigo.pipelines.training.problem_sets import require_judge
from corrigo.storage.errors import UserError
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.ids import digest
from corrigo.storage.records.table import Json
from corrigo.storage.records.training import Run
from corrigo.storage.runs import find_run, save_run
from corrigo.storage.secrets import without_secrets
from corrigo.storage.stores.store import Store
from corrigo.synth.engines.choice import EngineSettings
from corrigo.synth.engines.local.checkpoint import find_checkpoint
from corrigo.synth.generation import GenerateSettings
from corrigo.synth.plugins import function_version
from corrigo.synth.verifier.verifier import open_kind
from corrigo.train.data import trained_tokens, write_data
from corrigo.train.fitting.job import Job
from corrigo.train.fitting.launch import launch
from corrigo.train.settings import TrainSettings

# They change what is logged or how often, and not the weights, so a run resumes across them.
_OF_NO_CONSEQUENCE = {"report_to", "run_name", "logging_steps", "save_steps", "save_total_limit"}


@dataclass(frozen=True)
class Prepared:
    """A stage with its rows written out."""

    stage: str
    path: Path
    rows: int
    sha256: str


def check_training(recipe: Recipe, store: Store) -> TrainSettings:
    """Refuse what could never run, before any time is spent."""
    if (settings := recipe.train) is None or not settings.stages():
        raise UserError("The recipe has nothing to train. Add `train: {sft: {}, rl: {}}`.")
    output_folder(recipe, store)
    if settings.accelerate_file and not Path(settings.accelerate_file).is_file():
        raise UserError(f"`train.accelerate`: there is no file {settings.accelerate}.")
    import torch

    from corrigo.train.fitting.arguments import check_keys, check_packages

    wanted = settings.processes if settings.processes > 1 or settings.accelerate else 0
    if not settings.accelerate_file and wanted > (gpus := torch.cuda.device_count()):
        raise UserError(f"`train` asks for {wanted} GPUs, and PyTorch finds {gpus}.")
    for stage, section in settings.stages().items():
        check_keys(stage, section)
        check_packages(stage, section)
    if settings.rl:
        open_kind(recipe.task).check()
        require_judge(recipe, "`train.rl`", "Set `train.rl: null`.")
    return settings


def job_settings(recipe: Recipe, stage: str) -> dict[str, Any]:
    assert recipe.train is not None
    settings = recipe.train.model_dump(mode="json", include={stage, "lora"})
    settings["task"] = recipe.task.model_dump(mode="json")
    if stage == "rl":
        sampling = {"temperature", "max_tokens"}
        settings["generate"] = (recipe.generate or GenerateSettings()).model_dump(include=sampling)
        settings["verify"] = recipe.verify.model_dump(mode="json")
    return settings


@dataclass(frozen=True, kw_only=True)
class Trainer:
    recipe: Recipe
    store: Store
    manifest: Manifest
    progress: Progress

    def scratch(self) -> "tempfile.TemporaryDirectory[str]":
        """A folder from which a file can be moved in beside the weights."""
        (output := output_folder(self.recipe, self.store)).mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix=".rows-", dir=output)

    def prepare(self, stage: str, model: EngineSettings, scratch: str) -> Prepared:
        assert self.recipe.train is not None
        section, path = self.recipe.train.stages()[stage], Path(scratch, f"{stage}.parquet")
        tokenizer = str(find_checkpoint(model.model, model.revision).tokenizer_folder())
        data = write_data(self.store, self.manifest, section, tokenizer, self.recipe.task, path)
        for reason, count in data.left_out.items():
            self.progress.note(f"{stage}: {count:,} left out: {reason}")
        return Prepared(stage, path, data.rows, data.sha256)

    def fit(
        self, rows: Prepared, model: EngineSettings, **labels: Any
    ) -> tuple[Run, EngineSettings]:
        """The run, and the model that it made. `labels` are further columns of the run."""
        assert self.recipe.train is not None
        started, checkpoint = time.monotonic(), find_checkpoint(model.model, model.revision)
        settings = job_settings(self.recipe, rows.stage)
        deciding = {k: v for k, v in settings[rows.stage].items() if k not in _OF_NO_CONSEQUENCE}
        verifier = self.recipe.task.judge_name()
        key = digest(
            checkpoint.fingerprint(),
            rows.sha256,
            settings | {rows.stage: deciding},
            self.recipe.train.processes,
            function_version(verifier) if rows.stage == "rl" and ":" in verifier else None,
            *self.recipe.task.kind_basis() if rows.stage == "rl" and self.recipe.task.tools else (),
        )
        folder = output_folder(self.recipe, self.store) / f"{rows.stage}-{key[:12]}"
        job = Job.model_validate(
            {"stage": rows.stage, "folder": folder, "model": model.model, **settings}
            | {"revision": checkpoint.commit}
        )
        if job.weights.is_dir():
            self.progress.note(f"{rows.stage}: already done in {folder}")
        else:
            folder.mkdir(exist_ok=True)
            rows.path.replace(job.data)
            self._launch(job, rows)
        run_id = digest("train", key, self.manifest.name, str(folder), labels)
        if not (run := find_run(self.store, run_id)):
            result = json.loads(job.result.read_text())
            if tokens := trained_tokens(job.data):
                result["metrics"]["tokens"] = round(tokens * result["metrics"].get("epochs", 1))
            run = Run(
                id=run_id,
                stage=rows.stage,
                version=self.manifest.name,
                model=model.model,
                checkpoint=str(job.weights),
                metrics=Json(json.dumps({"rows": rows.rows, **result["metrics"]})),
                history=Json(json.dumps(result["history"])),
                settings=Json(json.dumps(without_secrets(settings, "train"))),
                finished=now(),
                seconds=round(time.monotonic() - started, 1),
            )
            save_run(self.store, run := replace(run, **labels))
        return run, engine_for(self.recipe, str(job.weights))

    def _launch(self, job: Job, rows: Prepared) -> None:
        assert self.recipe.train is not None
        if engines := sys.modules.get("corrigo.synth.engines.local.weights"):
            engines.unload_models()
        self.progress.note(f"{job.stage}: {rows.rows:,} rows. TRL's log is {job.log}")
        shown: list[int] = []

        def show(step: int, total: int) -> None:
            if not shown:
                self.progress.start(job.stage, total - step)
                shown.append(step)
            if step > shown[0]:
                self.progress.advance(step - shown[0])
                shown[0] = step

        try:
            launch(job, self.recipe.train, show)
        finally:
            if shown:
                self.progress.finish()
