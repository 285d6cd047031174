"""The engines that a recipe can name. Each one's backend is imported when it is needed."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from corrigo.storage.errors import UserError
from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.protocol import Backend, Identity, Unreachable
from corrigo.synth.engines.server.settings import OpenAISettings
from corrigo.synth.engines.settings import ModelSettings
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


def identify(settings: ModelSettings) -> Identity:
    """Check that the model can be reached, without loading it."""
    identity = settings.identify()
    if isinstance(settings, OpenAISettings):
        from corrigo.synth.engines.server import health_check, outages

        outages.forget(settings)
        try:
            health_check.check_servers(settings)
        except UserError as error:
            raise Unreachable(str(error), identity) from None
        outages.memory_of(settings).reached = True
    return identity


def open_engine(settings: ModelSettings) -> Backend:
    if isinstance(settings, OpenAISettings):
        from corrigo.synth.engines.server import backend, outages

        return backend.ServerBackend(settings, settings.api_key(), outages.memory_of(settings))
    if isinstance(settings, VllmSettings):
        from corrigo.synth.engines.vllm.backend import VllmBackend

        return VllmBackend(settings)
    from corrigo.synth.engines.local.engine import LocalEngine

    assert isinstance(settings, TransformersSettings)
    return LocalEngine(settings)


def release(settings: ModelSettings) -> None:
    """Stop whatever its backends have left running for the next stage."""
    if isinstance(settings, OpenAISettings):
        from corrigo.synth.engines.server.outages import forget

        forget(settings)
    elif isinstance(settings, VllmSettings):
        from corrigo.synth.engines.vllm.backend import stop_servers

        stop_servers()
