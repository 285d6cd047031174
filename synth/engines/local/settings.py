"""Settings of the `transformers` engine."""

from typing import Literal

from pydantic import Field

from corrigo.storage.ids import digest
from corrigo.storage.settings import ModelName
from corrigo.synth.engines.local.checkpoint import find_checkpoint
from corrigo.synth.engines.protocol import Identity
from corrigo.synth.engines.settings import ModelSettings


class TransformersSettings(ModelSettings):
    """A model, or a LoRA adapter, that runs in this process on the CPU or a GPU."""

    engine: Literal["transformers"] = "transformers"
    model: ModelName
    """A name on the Hub, or a local folder."""
    concurrency: int = Field(128, ge=1)
    """The most rows in the batch."""
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """`cpu`, `cuda` or `cuda:N`. `auto` takes a GPU if there is one."""
    dtype: Literal["auto", "bfloat16", "float16", "float32", "int8"] = "auto"
    """`auto` takes bfloat16 where the processor has instructions for it. On an x86 CPU that has
    none, `int8` is faster and slightly less exact."""
    cache_gb: float | None = Field(None, gt=0)
    """The most memory for attention keys and values. By default, 40% of what is free."""

    runs_here = True

    def identify(self) -> Identity:
        checkpoint = find_checkpoint(self.model, self.revision)
        checkpoint.check_generates()
        checkpoint.tokenizer_folder()
        fingerprint = checkpoint.fingerprint()
        if self.dtype == "int8":
            fingerprint = digest(fingerprint, self.dtype)
        return Identity(revision=checkpoint.revision(), fingerprint=fingerprint)
