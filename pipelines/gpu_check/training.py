"""Checks of training, launched as `corrigo train` launches it. Each model must learn."""

import json
from pathlib import Path
from statistics import fmean
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from safetensors.torch import load_file, save_file

from corrigo.pipelines.gpu_check.outcome import Skipped, require
from corrigo.pipelines.gpu_check.tiny_models import SUITS_KERNELS, tiny_model, tiny_tokenizer
from corrigo.train.fitting.job import Job
from corrigo.train.fitting.launch import launch
from corrigo.train.masks import IGNORED
from corrigo.train.settings import TrainSettings

_KIND = "corrigo.pipelines.gpu_check.toy_task:Searching"
_PROMPT, _GOOD, _BAD = [1, 20, 21, 22], [30, 31, 32, 33, 2], [40, 41, 42, 2]
_CALLS = [f"<search>{number}</search>" for number in range(128)]
_ONE_PROCESS = TrainSettings()


def sft(folder: Path) -> str:
    return _supervised(folder, _ONE_PROCESS)[0]


def dpo(folder: Path) -> str:
    row = {"prompt_ids": _PROMPT, "chosen_ids": _GOOD, "rejected_ids": _BAD}
    result = _train(folder, "dpo", row, {"max_steps": 6, "learning_rate": 0.01}, lora={"rank": 4})
    margin = result["history"][-1]["rewards/margins"]
    require(margin > 0.1, f"The chosen reply leads by only {margin:.2f}.")
    return f"With LoRA, the chosen reply came to lead by {margin:.2f}."


def grpo(folder: Path) -> str:
    return _reinforced(folder, {"kind": _KIND}, None)


def grpo_with_tools(folder: Path) -> str:
    return _reinforced(folder, {"kind": _KIND, "tools": {"style": "tags"}}, {"rank": 8})


def fsdp(folder: Path) -> str:
    gpus = torch.cuda.device_count()
    if gpus == 1:
        raise Skipped("It takes two GPUs, and PyTorch finds one.")
    settings = TrainSettings(processes=max(gpus, 2), accelerate="fsdp")
    learnt, ran_on = _supervised(folder, settings)
    require(ran_on["ranks"] == settings.processes, f"Only {ran_on['ranks']} ranks took part.")
    if not gpus and not ran_on["sharded"]:
        raise Skipped("Two ranks trained together, but Accelerate shards a model only on GPUs.")
    require(ran_on["sharded"], "The model was not sharded.")
    return f"{learnt} It was sharded over {settings.processes} ranks."


def _supervised(folder: Path, settings: TrainSettings) -> tuple[str, dict[str, Any]]:
    row = {"input_ids": _PROMPT + _GOOD, "labels": [IGNORED] * len(_PROMPT) + _GOOD}
    result = _train(folder, "sft", row, {"max_steps": 8, "learning_rate": 0.005}, settings)
    first, *_, last = (step["loss"] for step in result["history"])
    told = f"The loss went from {first:.2f} to {last:.2f}."
    require(last < first * 0.75, told)
    return told, result["ran_on"]


def _reinforced(folder: Path, task: dict[str, Any], lora: dict[str, int] | None) -> str:
    """With vLLM, the reward rises only if new weights reach it."""
    rung = {"format": "open", "prompt": "How many?", "answer": "7"}
    settings = {"max_steps": 12, "learning_rate": 0.003 if lora else 0.0005}
    settings |= {"num_generations": 32, "max_completion_length": 2}
    settings |= {"per_device_train_batch_size": 64, "gradient_accumulation_steps": 1}
    row = {"problem_id": "p", "start": 0, "rungs": [rung]}
    result = _train(folder, "rl", row, settings, task=task, lora=lora)
    rewards = [step["reward"] for step in result["history"]]
    first, last = fmean(rewards[:2]), fmean(rewards[-2:])
    sampler = "vLLM" if result["ran_on"]["vllm"] else "the model itself"
    told = f"Sampled from {sampler}, the reward went from {first:.2f} to {last:.2f}."
    require(last > first + 0.25, told)
    return told


def _train(
    folder: Path,
    stage: str,
    row: dict[str, Any],
    section: dict[str, Any],
    settings: TrainSettings = _ONE_PROCESS,
    **more: Any,
) -> dict[str, Any]:
    model = _model(folder / "start")
    fields = {"stage": stage, "folder": folder, "model": str(model), stage: section}
    job = Job.model_validate(fields | more)
    pq.write_table(pa.Table.from_pylist([row] * 16), job.data)
    launch(job, settings, lambda *_: None)

    result: dict[str, Any] = json.loads(job.result.read_text())
    device = "cuda" if torch.cuda.is_available() else "cpu"
    require(result["ran_on"]["device"] == device, f"It did not train on {device}.")
    before, after = (load_file(weights / "model.safetensors") for weights in (model, job.weights))
    shapes = [{name: each.shape for name, each in held.items()} for held in (before, after)]
    require(shapes[0] == shapes[1], "The saved weights are not whole.")
    moved = any(not torch.equal(before[name].to(each.dtype), each) for name, each in after.items())
    require(moved, "The saved weights are those that it started with.")
    return result


def _model(folder: Path) -> Path:
    """About a quarter of its tokens are calls, and as many end the turn."""
    (tokenizer := tiny_tokenizer()).add_tokens(_CALLS)
    calls, ends = tokenizer.convert_tokens_to_ids(_CALLS), list(range(128, 256))
    shape = {"vocab_size": len(tokenizer), "eos_token_id": ends, **SUITS_KERNELS}
    file = tiny_model(folder, initializer_range=0.05, **shape) / "model.safetensors"
    tokenizer.save_pretrained(folder)
    # Each group then rises or falls as one token would, even where the head is not trained.
    head = (weights := load_file(file))["lm_head.weight"]
    head[calls], head[ends] = head[calls[0]].clone(), head[ends[0]].clone()
    save_file(weights, file, {"format": "pt"})
    return folder
