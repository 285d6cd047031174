"""Settings of the `openai` engine."""

import os
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from corrigo.storage.errors import UserError
from corrigo.storage.ids import digest
from corrigo.storage.secrets import looks_like_key, secrets_in
from corrigo.storage.settings import ModelName
from corrigo.synth.engines.protocol import Identity
from corrigo.synth.engines.settings import ModelSettings

_OUR_FIELDS = ("model", "messages", "prompt", "n", "stream", "max_tokens")


class RequestSettings(ModelSettings):
    """What is asked of a server, whoever started it."""

    timeout: float = Field(600, gt=0)
    """Seconds to wait for one reply."""
    retries: int = Field(8, ge=0)
    """How often a request is sent again after an error. A 429 counts as a third of one."""
    extra_body: dict[str, Any] = {}
    """More fields for each request, such as `top_k`. A null leaves out a field of Corrigo's."""

    @field_validator("extra_body")
    @classmethod
    def _leaves_the_call_intact(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if taken := [name for name in _OUR_FIELDS if name in fields]:
            raise ValueError(f"Corrigo sets `{taken[0]}` itself. Take it out")
        try:
            digest(fields)
        except TypeError as error:
            raise ValueError(f"it must be JSON, so put dates in quotes ({error})") from None
        return fields


class OpenAISettings(RequestSettings):
    """A model behind a server that speaks OpenAI's chat API."""

    engine: Literal["openai"] = "openai"
    base_url: str | tuple[str, ...]
    """Such as `http://127.0.0.1:8000/v1`, or a list of servers that hold the same model."""
    api_key_env: str = "OPENAI_API_KEY"
    """The name of the environment variable that holds the key, if the server wants one."""
    requests_per_minute: float | None = Field(None, gt=0)
    """A rate limit. Requests are spread evenly, so that a limit per second holds too."""
    tokens_per_minute: float | None = Field(None, gt=0)
    """A rate limit on prompt and generated tokens together."""
    continuation: Literal["auto", "chat", "completions"] = "auto"
    """How a partial answer is continued: `continue_final_message`, or `/completions` with the
    template rendered here. `auto` finds out which the server can do."""
    tokenizer: ModelName | None = None
    """The Hub name or folder of the chat template for `/completions`, if `model` is not one."""

    @field_validator("base_url")
    @classmethod
    def _names_servers(cls, value: str | tuple[str, ...]) -> str | tuple[str, ...]:
        if not value:
            raise ValueError("name a server, such as http://127.0.0.1:8000/v1")
        return _root(value) if isinstance(value, str) else tuple(map(_root, value))

    @field_validator("api_key_env")
    @classmethod
    def _is_not_the_key_itself(cls, name: str) -> str:
        if not name.isidentifier() or (looks_like_key(name) and name not in os.environ):
            raise ValueError("give the name of an environment variable, not the key itself")
        return name

    @property
    def urls(self) -> tuple[str, ...]:
        return (self.base_url,) if isinstance(self.base_url, str) else self.base_url

    def api_key(self) -> str | None:
        key = os.environ.get(self.api_key_env, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise UserError(f"${self.api_key_env} holds characters that no key has. Set it again.")
        return key or None

    def secrets(self, key: str | None) -> list[str]:
        """What a server may quote in an error, and no message may show."""
        return [*filter(None, [key]), *secrets_in(self.extra_body, "extra_body")]

    def identify(self) -> Identity:
        # Not the URL: a model that moves to another port is still the same model.
        fingerprint = digest("server", self.model, self.revision, self.extra_body)
        return Identity(revision=self.revision, fingerprint=fingerprint)


def _root(url: str) -> str:
    parts = urlsplit(url.strip())
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("a URL is stored, so it takes no password or query. Use `api_key_env`")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("give a URL such as http://127.0.0.1:8000/v1")
    return parts.geturl().rstrip("/").removesuffix("/chat/completions")
