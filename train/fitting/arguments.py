"""TRL's configuration for a job: defaults that suit the hardware, under the recipe's own keys."""

import dataclasses
import importlib.util
import re
from collections.abc import Mapping
from typing import Any

import trl

from corrigo.storage.errors import UserError, did_you_mean
from corrigo.train.fitting.hardware import Hardware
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
_VLLM_ONLY = {"top_k", "min_p", "repetition_penalty", "generation_kwargs"}
_PACKAGES = {"use_vllm": "vllm", "use_liger_kernel": "liger_kernel", "deepspeed": "deepspeed"}
_TRACKERS = {"wandb", "tensorboard", "mlflow", "trackio", "comet_ml", "swanlab", "clearml"}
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


def check_packages(stage: str, settings: StageSettings) -> None:
    """TRL imports these only as the stage starts, which may be hours from now."""
    given = settings.passed_on()
    wanted = {key: [package] for key, package in _PACKAGES.items() if given.get(key)}
    if re.search("bnb|[48]bit|paged", str(given.get("optim"))) and "torch" not in given["optim"]:
        wanted["optim"] = ["bitsandbytes"]
    trackers = given.get("report_to") or []
    trackers = [trackers] if isinstance(trackers, str) else trackers
    wanted["report_to"] = [name for name in trackers if name in _TRACKERS]
    for key, packages in wanted.items():
        for package in packages:
            if not _installed(package):
                remedy = "make gpu" if package == "vllm" else f"pip install {package}"
                raise UserError(
                    f"`train.{stage}.{key}` needs {package}, which is missing. Run `{remedy}`."
                )


def configure(job: Job, rows: int, longest_row: int) -> Any:
    args = configuration(job.stage, fields_of(job, longest_row, Hardware.here()))
    # Warming up starts from a rate of 0, so a very short run would lose much of its training to it.
    batch = args.per_device_train_batch_size * args.gradient_accumulation_steps * args.world_size
    steps = args.max_steps if args.max_steps > 0 else rows * args.num_train_epochs / batch
    if "warmup_steps" not in job.settings.passed_on() and steps < _FEWEST_STEPS_TO_WARM_UP:
        args.warmup_steps = 0
    return args


def configuration(stage: str, fields: Mapping[str, Any]) -> Any:
    try:
        return getattr(trl, _CONFIGS[stage])(**fields)
    except (ValueError, TypeError) as error:
        raise UserError(f"TRL refuses the settings in `train.{stage}`: {error}") from None


def with_trl_defaults(stage: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    return {**_defaults(stage), **fields}


def fields_of(job: Job, longest_row: int, hardware: Hardware) -> dict[str, Any]:
    given = _typed(job.stage, job.settings.passed_on())
    hardware = Hardware.cpu() if given.get("use_cpu") else hardware
    on_gpu = hardware.gpus > 0
    fields: dict[str, Any] = {
        "output_dir": str(job.steps),
        "use_cpu": not on_gpu,
        "bf16": hardware.bf16 and not given.get("fp16"),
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
    fields |= given
    if (keys := _VLLM_ONLY & given.keys()) and job.task.tools and not fields.get("use_vllm"):
        raise UserError(f"With tools, `train.rl.{min(keys)}` needs `use_vllm`.")
    return fields


def has_flash_attention() -> bool:
    return _installed("flash_attn")


def _installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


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
        "use_vllm": on_gpu and _installed("vllm"),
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
