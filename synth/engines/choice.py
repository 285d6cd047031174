"""The engines that a recipe can name."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.server.settings import OpenAISettings
from corrigo.synth.engines.vllm.settings import VllmSettings


def _with_engine(section: Any) -> Any:
    if isinstance(section, dict) and "engine" not in section:
        return {"engine": "openai" if "base_url" in section else "transformers", **section}
    return section


EngineSettings = Annotated[
    TransformersSettings | VllmSettings | OpenAISettings,
    Field(discriminator="engine"),
    BeforeValidator(_with_engine),
]
