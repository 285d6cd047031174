"""What this host can train on, and why its GPUs cannot be used if they cannot."""

import subprocess
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import psutil
import torch

from corrigo.synth.engines.local.kernels import fast_dtype

_OLDEST_DRIVER = {"12": 525, "13": 580}
"""By CUDA's major version."""


@dataclass(frozen=True, kw_only=True)
class Hardware:
    gpus: int
    name: str
    memory: int
    """Bytes: of the smallest GPU, or with none, of the host."""
    bf16: bool

    @classmethod
    def here(cls) -> Self:
        if not torch.cuda.is_available():
            return cls.cpu()
        cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
        card = min(cards, key=lambda card: card.total_memory)
        bf16 = fast_dtype(torch.device("cuda")) == torch.bfloat16
        gpus = torch.cuda.device_count()
        return cls(gpus=gpus, name=card.name, memory=card.total_memory, bf16=bf16)

    @classmethod
    def cpu(cls) -> Self:
        bf16 = fast_dtype(torch.device("cpu")) == torch.bfloat16
        return cls(gpus=0, name="the CPU", memory=psutil.virtual_memory().total, bf16=bf16)

    def __str__(self) -> str:
        return f"{f'{self.gpus} x ' * bool(self.gpus)}{self.name}, {gigabytes(self.memory)}"


def gigabytes(size: float) -> str:
    return f"{size / 2**30:,.1f} GB"


def driver_fault() -> str | None:
    """Why PyTorch cannot use a GPU that the driver lists. It would fall back on the CPU."""
    if not (driver := _driver()) or torch.cuda.is_available():
        return None
    if (cuda := torch.version.cuda) is None:
        return "This host has a GPU, but its PyTorch is built for CPUs only. Run `make gpu`."
    if int(driver.partition(".")[0]) < (oldest := _OLDEST_DRIVER.get(cuda.partition(".")[0], 0)):
        return (
            f"The NVIDIA driver is {driver}, and this PyTorch, built for CUDA {cuda}, needs "
            f"{oldest} or newer. Update the driver."
        )
    return None


def _driver() -> str:
    command = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(command, text=True, timeout=30).partition("\n")[0].strip()
    return ""
