"""Settings of the `vllm` engine, and the command line that they make."""

import json
import os
import shutil
import sysconfig
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, NonNegativeInt, ValidationInfo, field_validator, model_validator

from corrigo.storage.errors import UserError
from corrigo.storage.ids import digest
from corrigo.storage.settings import beside_recipe
from corrigo.synth.engines.local.checkpoint import Checkpoint, find_checkpoint, read_json
from corrigo.synth.engines.protocol import Identity, Unreachable
from corrigo.synth.engines.server.settings import OpenAISettings, RequestSettings
from corrigo.synth.engines.settings import ModelSettings

if TYPE_CHECKING:
    from corrigo.synth.engines.vllm.process import Launch

LORA_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)
OWN_FLAGS = ("--host", "--port", "--uds", "--api-key", "--served-model-name", "--lora-modules")
# These change what the model writes. Other flags only change how fast.
TELLING_FLAGS = ("--chat-template", "--tokenizer", "--quantization", "--hf-overrides")
_ADAPTER = "adapter"
_NOT_INSTALLED = (
    "`engine: vllm` needs the `vllm` command, which is not installed. On a GPU host run "
    "`make gpu`; with no GPU use `engine: transformers`."
)


class VllmSettings(RequestSettings):
    """A model, or a LoRA adapter, that Corrigo serves with vLLM on this host's GPUs."""

    engine: Literal["vllm"] = "vllm"
    concurrency: int = Field(512, ge=1)
    """The most requests in flight at once."""
    timeout: float = Field(3600, gt=0)
    """Seconds to wait for one reply, its time in vLLM's queue included."""
    gpus: tuple[NonNegativeInt, ...] | None = Field(None, min_length=1)
    """Which GPUs to use, from 0. A policy and a teacher that have one in common take turns."""
    tensor_parallel_size: int = Field(1, ge=1)
    """GPUs that one copy of the model is split across."""
    data_parallel_size: int = Field(1, ge=1)
    """Copies of the model."""
    gpu_memory_utilization: float = Field(0.9, gt=0, le=1)
    """The share of each GPU's memory. Two models that take 0.95 between them run side by side."""
    max_model_len: int | None = Field(None, ge=1)
    """The context length, if less than the model's own."""
    start_timeout: float = Field(3600, gt=0)
    """Seconds to wait for the server to download and load the model."""
    args: tuple[str | int | float, ...] = ()
    """More arguments for `vllm serve`, such as `[--quantization, fp8]`."""

    runs_here = True

    @field_validator("model")
    @classmethod
    def _folder_beside_recipe(cls, model: str, info: ValidationInfo) -> str:
        if not model or model.startswith("-"):
            raise ValueError("name a model on the Hub, or a folder")
        path = beside_recipe(model, info)
        return path if model.startswith((".", "~")) or os.path.exists(path) else model

    @model_validator(mode="after")
    def _can_start(self) -> Self:
        needed = self.tensor_parallel_size * self.data_parallel_size
        if self.gpus and len(set(self.gpus)) < needed:
            raise ValueError(f"the parallel sizes need {needed} GPUs. List as many in `gpus`")
        if taken := self._flags().keys() & set(OWN_FLAGS):
            raise ValueError(f"Corrigo sets {min(taken)} itself. Take it out of `args`")
        return self

    def identify(self) -> Identity:
        revision, weights = self._weights()
        flags = {name: value for name, value in self._flags().items() if name in TELLING_FLAGS}
        if os.path.isfile(template := flags.get("--chat-template", "")):
            flags["--chat-template"] = Path(template).read_text(errors="replace")
        fingerprint = digest("vllm", weights, flags, self.extra_body)
        identity = Identity(revision=revision, fingerprint=fingerprint)
        if not _executable():
            raise Unreachable(_NOT_INSTALLED, identity)
        return identity

    def takes_turns_with(self, other: ModelSettings) -> bool:
        return isinstance(other, VllmSettings) and self._claim().crowds(other._claim())

    def launch(self) -> "Launch":
        if not (executable := _executable()):
            raise UserError(_NOT_INSTALLED)
        return self._claim((executable, "serve", *self.arguments()))

    def arguments(self) -> list[str]:
        checkpoint = self._checkpoint()
        base = checkpoint and (checkpoint.base or checkpoint)
        arguments = [base.name if base else self.model]
        # The commit that the fingerprint names, even if the branch has moved since.
        if revision := base.commit if base else self.revision:
            arguments += ["--revision", revision, "--tokenizer-revision", revision]
        if checkpoint and checkpoint.base:
            arguments += _adapter_flags(checkpoint)
        if self.max_model_len:
            arguments += ["--max-model-len", str(self.max_model_len)]
        return [
            *arguments,
            *("--tensor-parallel-size", str(self.tensor_parallel_size)),
            *("--data-parallel-size", str(self.data_parallel_size)),
            *("--gpu-memory-utilization", str(self.gpu_memory_utilization)),
            # Otherwise a checkpoint's own top_k and penalties would apply, unrecorded.
            *("--generation-config", "vllm"),
            "--enable-prefix-caching",
            "--enable-prompt-tokens-details",
            "--disable-uvicorn-access-log",
            *map(str, self.args),
        ]

    def client(self, url: str) -> OpenAISettings:
        checkpoint = self._checkpoint()
        return OpenAISettings(
            model=_ADAPTER if checkpoint and checkpoint.base else self.model,
            base_url=url,
            tokenizer=str(checkpoint.folder) if checkpoint else None,
            **self.model_dump(include={"concurrency", "timeout", "retries", "extra_body"}),
        )

    def _claim(self, command: tuple[str, ...] | None = None) -> "Launch":
        from corrigo.synth.engines.vllm.process import Launch

        return Launch(command or (self.model,), self.gpus, self.gpu_memory_utilization)

    def _flags(self) -> dict[str, str]:
        words = [*map(str, self.args), ""]
        pairs = (
            word.split("=", 1) if "=" in word else (word, following)
            for word, following in pairwise(words)
            if word.startswith("--")
        )
        return {name.replace("_", "-"): value for name, value in pairs}

    def _checkpoint(self) -> Checkpoint | None:
        """None for a name that only vLLM may be able to find, such as a GGUF file's."""
        try:
            return find_checkpoint(self.model, self.revision)
        except UserError:
            if os.path.isabs(self.model) and not os.path.isfile(self.model):
                raise
            return None

    def _weights(self) -> tuple[str | None, object]:
        """The revision, and what stands for the weights in the fingerprint."""
        if checkpoint := self._checkpoint():
            try:
                return checkpoint.revision(), checkpoint.fingerprint()
            except UserError:
                pass  # vLLM reads formats that transformers does not.
        path = Path(self.model)
        files = sorted(path.iterdir()) if path.is_dir() else [path] if path.is_file() else []
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return self.revision, [self.model, self.revision, stamps]


def _adapter_flags(adapter: Checkpoint) -> list[str]:
    adapter.weights()
    config = read_json(adapter.folder / "adapter_config.json")
    rank = max([config.get("r", 8), *(config.get("rank_pattern") or {}).values()])
    if rank > LORA_RANKS[-1]:
        raise UserError(f"`{adapter.name}` has rank {rank}, too high for vLLM. Merge it first.")
    return [
        "--enable-lora",
        *("--lora-modules", json.dumps({"name": _ADAPTER, "path": str(adapter.folder)})),
        *("--max-lora-rank", str(min(allowed for allowed in LORA_RANKS if allowed >= rank))),
    ]


def _executable() -> str | None:
    """Corrigo's own environment need not be on the PATH."""
    return shutil.which("vllm") or shutil.which("vllm", path=sysconfig.get_path("scripts"))
