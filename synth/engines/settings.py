"""What the settings of every engine share."""

from abc import abstractmethod
from typing import ClassVar

from pydantic import Field

from corrigo.storage.settings import Settings
from corrigo.synth.engines.protocol import Identity


class Price(Settings):
    """What a million tokens cost, in any one currency."""

    prompt: float = Field(0, ge=0)
    """A million prompt tokens."""
    completion: float = Field(0, ge=0)
    """A million generated tokens."""

    def of(self, prompt_tokens: int, completion_tokens: int) -> float:
        return (prompt_tokens * self.prompt + completion_tokens * self.completion) / 1e6


class ModelSettings(Settings):
    """A model and how to reach it. Importing a subclass must not import its library."""

    model: str
    """A name on the Hub or the server, or a local folder."""
    revision: str | None = None
    """A Hub branch or commit. For a server, your own word for the checkpoint that it serves."""
    concurrency: int = Field(64, ge=1)
    """The most requests in flight at once."""
    price: Price | None = None
    """For cost estimates and budgets."""

    runs_here: ClassVar[bool] = False
    """Whether Corrigo itself runs the model."""

    @property
    def is_free(self) -> bool:
        """Whether a call costs nothing but time."""
        return self.runs_here and self.price is None

    @abstractmethod
    def identify(self) -> Identity:
        """Which model it is, found without loading it. Raise `UserError` if there is none."""

    def takes_turns_with(self, other: "ModelSettings") -> bool:
        """Whether only one of the two can be loaded at a time."""
        return False

    def cost(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        return self.price.of(prompt_tokens, completion_tokens) if self.price else None
