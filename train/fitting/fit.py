"""Run a job in this process: load, hand over to TRL, and leave whole weights behind."""

import copy
import math
import shutil
from statistics import fmean
from typing import Any

import datasets
import peft
import pyarrow.parquet as pq
import torch
import transformers
import trl

from corrigo.storage.errors import UserError
from corrigo.synth.engines.chat_template import load_tokenizer
from corrigo.synth.engines.local.checkpoint import find_checkpoint
from corrigo.synth.engines.local.weights import read_network
from corrigo.train.data import read_ladders
from corrigo.train.fitting.arguments import configure, has_flash_attention
from corrigo.train.fitting.checkpoints import Keeper, write_json
from corrigo.train.fitting.cpu import suited_to_cpu
from corrigo.train.fitting.job import Job
from corrigo.train.fitting.lengths import layout_for, longest_row
from corrigo.train.masks import Masker
from corrigo.train.metrics import TOOL_RATES

_COLUMNS = {"sft": ["input_ids", "labels"], "dpo": ["prompt_ids", "chosen_ids", "rejected_ids"]}
_SUMMARISED = ("loss", "reward", "no_signal", "rewards/accuracies", *TOOL_RATES)


class _PairTrainer(trl.DPOTrainer):  # type: ignore[misc]
    """Takes pairs as tokens. TRL's own tokenizing would end a lone step with an EOS."""

    def _prepare_dataset(self, dataset: Any, *_: Any, **__: Any) -> Any:
        return dataset


def fit(job: Job) -> None:
    trainer = make_trainer(job)
    keeper = Keeper(job, trainer.accelerator, getattr(trainer, "curriculum", None))
    trainer.add_callback(keeper)
    try:
        with suited_to_cpu(trainer):
            trainer.train(resume_from_checkpoint=keeper.resume())
    finally:
        if job.stage == "rl":
            trainer.close()
    _finish(job, trainer)


def make_trainer(job: Job) -> Any:
    tokenizer = copy.deepcopy(load_tokenizer(job.model, job.revision))
    layout = layout_for(job.task, tokenizer)
    # A base model's EOS is often not what ends a turn, and the trained model must stop there.
    if layout.end_of_turn in tokenizer.get_added_vocab():
        tokenizer.eos_token = layout.end_of_turn
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    rows = pq.read_table(job.data, columns=_COLUMNS.get(job.stage), memory_map=True)
    args = configure(job, rows.num_rows, longest_row(job, rows, layout))
    # TRL makes the adapter before it seeds anything.
    transformers.set_seed(args.seed)
    # Weights that are trained stay in float32: in bfloat16, small updates would round away.
    network = _network(job, torch.bfloat16 if job.lora and args.bf16 else torch.float32)
    if getattr(args, "packing", False) and not args.use_cpu and has_flash_attention():
        network.set_attn_implementation("flash_attention_2")
    common = {"model": network, "args": args, "processing_class": tokenizer}
    if job.lora:
        common["peft_config"] = peft.LoraConfig(
            task_type="CAUSAL_LM",
            r=job.lora.rank,
            lora_alpha=job.lora.alpha or 2 * job.lora.rank,
            lora_dropout=job.lora.dropout,
            target_modules=list(job.lora.modules) if job.lora.modules else "all-linear",
        )
    try:
        if job.stage == "rl":
            from corrigo.train.fitting.grpo import LadderTrainer
            from corrigo.train.fitting.grpo_with_tools import ToolTrainer

            tokenizer.padding_side = "left"
            grpo = ToolTrainer if job.task.tools else LadderTrainer
            return grpo(job, read_ladders(rows), Masker(layout), **common)
        if job.stage == "dpo" and not job.lora:
            common["ref_model"] = copy.deepcopy(network)
        kind = trl.SFTTrainer if job.stage == "sft" else _PairTrainer
        return kind(train_dataset=datasets.Dataset(rows), **common)
    except (ValueError, ImportError) as error:
        raise UserError(f"TRL cannot start `train.{job.stage}`: {error}") from None


def _network(job: Job, dtype: torch.dtype) -> Any:
    checkpoint = part = find_checkpoint(job.model, job.revision)
    while part.weights() and part.base:
        part = part.base
    network = read_network(checkpoint, torch.device("cpu"), dtype).requires_grad_(True)
    # A checkpoint's own top_k and penalties would change what RL samples.
    own = network.generation_config
    network.generation_config = type(own)(eos_token_id=own.eos_token_id)
    return network


def _finish(job: Job, trainer: Any) -> None:
    saved = job.folder / ("adapter" if job.lora else "model.partial")
    trainer.save_model(str(saved))
    trainer.accelerator.wait_for_everyone()
    if not trainer.is_world_process_zero():
        return
    write_json(job.result, _result(trainer))
    if job.lora:
        # Merged from the files, since under FSDP no rank holds the whole model.
        base = _network(job, torch.bfloat16 if trainer.args.bf16 else torch.float32)
        merged = peft.PeftModel.from_pretrained(base, str(saved)).merge_and_unload()
        saved = job.folder / "model.partial"
        merged.save_pretrained(saved)
        trainer.processing_class.save_pretrained(saved)
    saved.rename(job.weights)
    for folder in [*job.steps.glob("checkpoint-*"), job.steps / "journal"]:
        shutil.rmtree(folder, ignore_errors=True)


def _result(trainer: Any) -> dict[str, Any]:
    logged = [entry for entry in trainer.state.log_history if "train_runtime" not in entry]
    # With fp16, an infinite gradient is only a step that the scaler skips.
    watched = ("loss",) if trainer.args.fp16 else ("loss", "grad_norm")
    for entry in logged:
        if not all(math.isfinite(float(entry.get(key) or 0)) for key in watched):
            raise UserError(
                f"Training diverged at step {entry['step']}: the loss or its gradient is not a "
                "number. Lower `learning_rate`."
            )
    history = [
        {k: v for k, v in entry.items() if isinstance(v, int | float) and math.isfinite(v)}
        for entry in logged
    ]
    last = history[-max(1, len(history) // 5) :]
    metrics: dict[str, Any] = {"steps": trainer.state.global_step, "epochs": trainer.state.epoch}
    for key in _SUMMARISED:
        if values := [entry[key] for entry in last if key in entry]:
            metrics[key] = fmean(values)
    if curriculum := getattr(trainer, "curriculum", None):
        metrics["rungs"] = curriculum.counts()
    ran_on = {"device": trainer.args.device.type, "ranks": trainer.accelerator.num_processes}
    ran_on |= {"sharded": trainer.is_fsdp_enabled, "vllm": getattr(trainer, "use_vllm", False)}
    return {"metrics": metrics, "history": history, "ran_on": ran_on}
