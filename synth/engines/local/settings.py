"""Settings of the `transformers` engine."""

from typing import Literal

from corrigo.synth.engines.settings import ModelSettings


class TransformersSettings(ModelSettings):
    """A model that runs in this process, on the CPU or a GPU."""

    engine: Literal["transformers"] = "transformers"
