"""TRL's configuration for a job: defaults that suit the hardware, under the recipe's own keys."""

import dataclasses
import importlib.util
from collections.abc import Mapping
from typing import Any

import torch
import trl

from corrigo.storage.errors import UserError, did_you_mean
from corrigo.synth.engines.local.kernels import fast_dtype
from corrigo.train.fitting.job import Job
from corrigo.train.fitting.lengths import episode_length, model_context
from corrigo.train.settings import StageSettings

_CONFIGS = {"sft": "SFTConfig", "dpo": "DPOConfig", "rl": "GRPOConfig"}
_OURS = {
    "output_dir": "Set `train.output`",
    "resume_from_checkpoint": "A run resumes by itself",
    "save_only_model": "A run needs its optimiser's state to resume",
    "model_init_kwargs": "Corrigo loads the model",
    "chat_template_kwargs": "Set `task.thinking`",
    "chat_template_path": "Training uses the template that the policy was sampled with",
    "assistant_only_loss": "The segments say what is trained",
    "completion_only_loss": "The segments say what is trained",
}
_LEARNING_RATES = {"sft": (1e-5, 2e-4), "dpo": (5e-7, 5e-5), "rl": (1e-6, 2e-5)}
"""For all weights, and for an adapter."""
_CIR = {"epsilon": 0.2, "epsilon_high": 0.28, "beta": 0.0, "temperature": 1.0}
_PACKED_TOKENS = 4096
_FEWEST_STEPS_TO_WARM_UP = 20
# Newer versions of transformers have both names, and warn of the second.
_CHECKPOINTING = {"activation_checkpointing", "gradient_checkpointing"}


def check_keys(stage: str, settings: StageSettings) -> None:
    """Refuse a key that TRL does not know, or that would undo a mask."""
    config, known = _CONFIGS[stage], _defaults(stage).keys()
    for key, value in _typed(stage, settings.passed_on()).items():
        if key in _OURS:
            raise UserError(f"`train.{stage}.{key}` cannot be set. {_OURS[key]}.")
        if key not in known:
            valid = (known | type(settings).model_fields.keys()) - _OURS.keys()
            raise UserError(
                f"`train.{stage}.{key}` is neither Corrigo's key nor one of TRL's {config}. "
                f"{did_you_mean(key, valid)}"
            )
        if key == "packing_strategy" and value != "bfd":
            raise UserError(f"`train.sft.packing_strategy: {value}` would cut rows. Use `bfd`.")


def configure(job: Job, rows: int, longest_row: int) -> Any:
    given = _typed(job.stage, job.settings.passed_on())
    on_gpu = torch.cuda.is_available() and not given.get("use_cpu")
    device = torch.device("cuda" if on_gpu else "cpu")
    fields: dict[str, Any] = {
        "output_dir": str(job.steps),
        "use_cpu": not on_gpu,
        "bf16": fast_dtype(device) == torch.bfloat16 and not given.get("fp16"),
        "dataloader_pin_memory": on_gpu,
        "learning_rate": _LEARNING_RATES[job.stage][job.lora is not None],
        "num_train_epochs": 1,
        "per_device_train_batch_size": 4,
        "gradient_accumulation_steps": 4,
        "logging_steps": 1,
        "save_steps": 0.1,
        # A kill can spoil the newest, so the one before it stays.
        "save_total_limit": 2,
        "report_to": "none",
        "disable_tqdm": True,
    }
    if not given.keys() & _CHECKPOINTING:
        # It trades a third more work for memory, which a CPU is not short of.
        fields[min(_CHECKPOINTING & _defaults(job.stage).keys())] = on_gpu
    if job.stage == "rl":
        fields |= _rollouts(job, given, on_gpu, longest_row)
    else:
        fields |= {"max_length": None, "warmup_steps": 0.05, "lr_scheduler_type": "cosine"}
    if job.stage == "dpo" and not given.keys() & {"loss_type", "loss_weights"}:
        # Iterative RPO: without the NLL term, DPO also makes the right solution less likely.
        fields["loss_type"] = ["sigmoid", "sft"]
    if job.stage == "sft" and given.get("packing", on_gpu and has_flash_attention()):
        # No row is longer than a pack, so none is cut.
        fields |= {"packing": True, "max_length": max(longest_row, _PACKED_TOKENS)}
        fields |= {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 2}
    try:
        args = getattr(trl, _CONFIGS[job.stage])(**fields | given)
    except (ValueError, TypeError) as error:
        raise UserError(f"TRL refuses the settings in `train.{job.stage}`: {error}") from None
    # Warming up starts from a rate of 0, so a very short run would lose much of its training to it.
    batch = args.per_device_train_batch_size * args.gradient_accumulation_steps * args.world_size
    steps = args.max_steps if args.max_steps > 0 else rows * args.num_train_epochs / batch
    if "warmup_steps" not in given and steps < _FEWEST_STEPS_TO_WARM_UP:
        args.warmup_steps = 0
    return args


def has_flash_attention() -> bool:
    return importlib.util.find_spec("flash_attn") is not None


def _rollouts(job: Job, given: Mapping[str, Any], on_gpu: bool, prompt: int) -> dict[str, Any]:
    """Eight problems a step on each GPU, and two on a CPU."""
    group = given.get("num_generations", 8)
    written = given.get("max_completion_length") or job.generate.max_tokens
    fields = {
        "max_completion_length": job.generate.max_tokens,
        "temperature": job.generate.temperature or 1.0,
        "per_device_train_batch_size": 4 if on_gpu else 2,
        "gradient_accumulation_steps": 2 * group if on_gpu else group,
        "lr_scheduler_type": "constant",
        "use_vllm": on_gpu and importlib.util.find_spec("vllm") is not None,
        # vLLM would ask for room for the model's whole context, and not start without it.
        "vllm_max_model_length": min(prompt + episode_length(job, written), model_context(job)),
        # TRL's default multiplies the tokens' ratios, which leaves a long rollout no weight.
        "vllm_importance_sampling_mode": "token_truncate",
    }
    return fields | (_CIR if job.task.tools else {})


def _defaults(stage: str) -> dict[str, Any]:
    fields = dataclasses.fields(getattr(trl, _CONFIGS[stage]))
    return {field.name: field.default for field in fields if field.init}


def _typed(stage: str, given: dict[str, Any]) -> dict[str, Any]:
    """YAML reads `1e-5` as text, and `no` as false."""
    defaults = _defaults(stage)
    for key, value in given.items():
        default = defaults.get(key)
        if isinstance(value, str) and type(default) in (int, float):
            try:
                given[key] = value if value == "auto" else float(value)
            except ValueError:
                raise UserError(f"`train.{stage}.{key}` must be a number, not `{value}`.") from None
        elif value is False and key.endswith("_strategy"):
            given[key] = "no"
    return given
