"""Settings of `runner: ray`. Importing them does not import Ray."""

import re

from pydantic import Field, field_validator

from corrigo.storage.settings import Settings
from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.settings import ModelSettings
from corrigo.synth.engines.vllm.settings import VllmSettings


class RaySettings(Settings):
    """The cluster and its workers. None of these changes a row."""

    address: str | None = None
    """The head's `host:port`, or `auto` for the cluster that this machine has joined. By default
    `$RAY_ADDRESS`, or else a cluster on this machine that lasts for the build."""
    workers: int | None = Field(None, ge=1)
    """By default, as many as the cluster's GPUs can hold, or one a node if they need none."""
    gpus: float | None = Field(None, ge=0)
    """GPUs for each worker. By default, what its models need."""
    cpus: float = Field(1, ge=0)
    """Cores for each worker."""
    shard_size: int | None = Field(None, ge=1)
    """Problems or attempts in one task. By default an even split, into tasks of up to 5,000."""

    @field_validator("address")
    @classmethod
    def _names_a_head(cls, address: str | None) -> str | None:
        if address not in (None, "auto") and not re.fullmatch(r"[\w.:\[\]-]+:\d+", address or ""):
            raise ValueError("give `auto` or the head's host:port, and build on one of its nodes")
        return address

    @field_validator("gpus")
    @classmethod
    def _whole_or_a_fraction(cls, gpus: float | None) -> float | None:
        if gpus and gpus > 1 and not gpus.is_integer():
            raise ValueError("Ray gives a whole number of GPUs, or a fraction of one")
        return gpus


def gpus_needed(model: ModelSettings | None, cluster_has_gpus: bool) -> int:
    """A model counts its GPUs from 0, among those of its worker."""
    if isinstance(model, VllmSettings):
        copies = model.tensor_parallel_size * model.data_parallel_size
        return max(model.gpus) + 1 if model.gpus else copies
    if isinstance(model, TransformersSettings) and model.device != "cpu":
        if model.device == "auto":
            return int(cluster_has_gpus)
        return int(model.device.partition(":")[2] or 0) + 1
    return 0
