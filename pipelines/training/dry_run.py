"""`corrigo train --dry-run`: find now what would otherwise fail after hours. Loads no weights."""

import math
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median_high
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.training.checkpoints import starting_model
from corrigo.pipelines.training.sequence import as_built
from corrigo.pipelines.training.stages import Trainer, check_training, job_settings
from corrigo.storage.errors import UserError
from corrigo.storage.history import versions
from corrigo.storage.stores.store import open_store
from corrigo.synth.engines.chat_template import load_tokenizer
from corrigo.synth.engines.choice import EngineSettings, identify
from corrigo.synth.engines.vllm.settings import VllmSettings
from corrigo.synth.generation import GenerateSettings
from corrigo.train.data import read_ladders
from corrigo.train.fitting.arguments import configuration, fields_of, with_trl_defaults
from corrigo.train.fitting.hardware import Hardware, driver_fault, gigabytes
from corrigo.train.fitting.job import Job
from corrigo.train.fitting.lengths import (
    episode_length,
    layout_for,
    longest_row,
    model_config,
    model_context,
)
from corrigo.train.fitting.memory import Shape

_USUAL_PROMPT = 256
"""Tokens, where no version has been built yet."""
Fields = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Stage:
    name: str
    rows: int | None
    steps: int | None
    tokens: int
    """Of the longest row, or episode."""
    memory: int
    """The least bytes on each device, vLLM's share included."""


@dataclass
class Review:
    hardware: Hardware
    version: str | None
    stages: list[Stage] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @contextmanager
    def noting(self) -> Iterator[None]:
        """One fault must not hide the next."""
        try:
            yield
        except UserError as error:
            self.faults += [str(error)] * (str(error) not in self.faults)


def review_training(recipe: Recipe, corpus: str, at: str, progress: Progress) -> Review:
    """With no version yet, all but the rows is checked: that is worth knowing before a build."""
    store = open_store(corpus)
    manifest = versions.latest(store) if at == "latest" else versions.resolve(store, at)
    recipe = as_built(recipe, manifest, progress) if manifest else recipe
    review = Review(Hardware.here(), manifest.name if manifest else None)
    review.faults += filter(None, [driver_fault()])
    with review.noting():
        check_training(recipe, store)
    with review.noting(), tempfile.TemporaryDirectory() as scratch:
        model, shape = starting_model(recipe, manifest), None
        for name in recipe.train.stages() if recipe.train else ():
            job = Job.model_validate(
                {"stage": name, "folder": Path(scratch), **job_settings(recipe, name)}
                | {"model": model.model, "revision": model.revision}
            )
            if shape is None:
                shape = Shape.of(model_config(job))
                with review.noting():
                    _check_evaluation(review, model, shape, model_context(job))
            with review.noting():
                rows = None
                if manifest:
                    trainer = Trainer(
                        recipe=recipe, store=store, manifest=manifest, progress=progress
                    )
                    rows = pq.read_table(trainer.prepare(name, model, scratch).path)
                _check_stage(review, recipe, job, shape, rows)
    return review


def _check_evaluation(review: Review, model: EngineSettings, shape: Shape, context: int) -> None:
    if not isinstance(model, VllmSettings):
        return
    hardware, asked = review.hardware, model.max_model_len or context
    if asked > context:
        review.faults.append(f"`policy.max_model_len` is over the model's context, {context:,}.")
    if (gpus := model.tensor_parallel_size * model.data_parallel_size) > hardware.gpus:
        review.faults.append(
            f"`policy.engine: vllm` evaluates on {gpus} GPU{'s' * (gpus > 1)}, and PyTorch finds "
            f"{hardware.gpus}. Check that `nvidia-smi` lists them: it comes with the driver."
        )
    elif not model.args:  # They can quantise the model or its cache.
        needed = shape.to_serve(asked) / model.tensor_parallel_size
        if needed > (share := model.gpu_memory_utilization * hardware.memory):
            review.faults.append(
                f"To evaluate, vLLM needs {gigabytes(needed)} for the weights and a context of "
                f"{asked:,} tokens, and has {gigabytes(share)}. Lower `policy.max_model_len`, or "
                "raise `policy.tensor_parallel_size`."
            )
    identify(model)


def _check_stage(
    review: Review, recipe: Recipe, job: Job, shape: Shape, rows: pa.Table | None
) -> None:
    assert recipe.train is not None
    train, where = recipe.train, f"`train.{job.stage}`"
    if rows is not None:
        layout = layout_for(job.task, load_tokenizer(job.model, job.revision))
        longest = longest_row(job, rows, layout)
    else:
        reply = (recipe.generate or GenerateSettings()).max_tokens * (job.stage != "rl")
        longest = min(_USUAL_PROMPT + reply, getattr(job.settings, "max_length", None) or 1 << 30)
    ours = fields_of(job, longest, review.hardware)
    fields = with_trl_defaults(job.stage, ours)
    hardware = Hardware.cpu() if fields["use_cpu"] else review.hardware
    context, tokens = model_context(job), longest
    if job.stage == "rl":
        context = min(context, (fields["use_vllm"] and fields["vllm_max_model_length"]) or context)
        tokens = min(longest + episode_length(job, fields["max_completion_length"]), context)
        longest += fields["max_completion_length"]
    if longest > context:
        key = "max_completion_length" if job.stage == "rl" else "max_length"
        review.faults.append(
            f"{where} has rows of up to {longest:,} tokens, and the context holds {context:,}. "
            f"Lower `train.{job.stage}.{key}`."
        )

    shards = train.processes if train.accelerate else 1
    memory = shape.to_train(job, fields, min(longest, context), shards)
    if fields.get("use_vllm") and fields["vllm_mode"] == "colocate":
        share = _check_colocated(review, fields, shape, context)
        memory = max(memory, share) if fields["vllm_enable_sleep_mode"] else memory + share
    if job.task.tools and train.accelerate == "fsdp" and fields.get("use_vllm") is False:
        review.faults.append("With tools and FSDP, `train.rl` needs vLLM. Run `make gpu`.")
    # A configuration of the user's own may shard the model further, or keep it off the GPU.
    if memory > hardware.memory and not (train.accelerate_file or fields["deepspeed"]):
        review.faults.append(
            f"{where} needs at least {gigabytes(memory)} on {hardware.name}, which has "
            f"{gigabytes(hardware.memory)}. Set `train.lora`, lower `per_device_train_batch_size`, "
            "or shard the model with `train.processes` and `train.accelerate: fsdp`."
        )

    batch = fields["per_device_train_batch_size"] * train.processes
    a_step = batch * fields["gradient_accumulation_steps"]
    if job.stage == "rl":
        a_step /= fields["num_generations"] * fields["num_iterations"]
    steps = fields["max_steps"] if fields["max_steps"] > 0 else None
    if rows is not None and not steps and not fields.get("packing"):
        steps = math.ceil(math.ceil(rows.num_rows / a_step) * fields["num_train_epochs"])
    count = None if rows is None else rows.num_rows
    review.stages.append(
        Stage(name=job.stage, rows=count, steps=steps, tokens=tokens, memory=memory)
    )
    if rows is not None and steps and job.stage == "rl":
        review.warnings += _short_curriculum(job, fields, rows, steps * a_step / rows.num_rows)
    # What TRL requires of a batch, it requires of all ranks' together. This process is one.
    configuration(job.stage, ours | {"per_device_train_batch_size": batch})


def _check_colocated(review: Review, fields: Fields, shape: Shape, context: int) -> int:
    """The bytes that vLLM takes on each GPU."""
    share = fields["vllm_gpu_memory_utilization"] * review.hardware.memory
    needed = shape.to_serve(context) / fields["vllm_tensor_parallel_size"]
    if not review.hardware.gpus:
        review.faults.append("`train.rl.use_vllm` needs a GPU, and PyTorch finds none.")
    elif needed > share:
        review.faults.append(
            f"In `train.rl`, vLLM needs {gigabytes(needed)} for the weights and a context of "
            f"{context:,} tokens, and has {gigabytes(share)}. Raise `vllm_gpu_memory_utilization` "
            "or `vllm_tensor_parallel_size` there."
        )
    return int(share)


def _short_curriculum(job: Job, fields: Fields, rows: pa.Table, epochs: float) -> list[str]:
    assert job.rl is not None
    climbs = [len(ladder.rungs) - 1 - ladder.start for ladder in read_ladders(rows)]
    if not any(climbs):
        return []
    climb = median_high(filter(None, climbs))
    needed = climb * math.ceil(job.rl.promote_after / fields["num_generations"]) + 1
    if epochs >= needed:
        return []
    return [
        f"The curriculum is too short to climb. RL draws each problem {epochs:.1f} times, and one "
        f"that starts {climb} rung{'s' * (climb > 1)} below its open form needs {needed} draws to "
        f"be asked that. Set `train.rl.num_train_epochs` to at least {needed} and leave out "
        "`max_steps`. To shorten an epoch, narrow `train.rl.where`, as to `len(ladder) > 1`."
    ]
