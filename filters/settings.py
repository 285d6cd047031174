"""Settings of the screen and select stages."""

from pydantic import Field

from corrigo.storage.settings import Location, Settings


class ScreenSettings(Settings):
    """Which problems are worth sampling."""

    dedup: bool = True
    """Drop problems that repeat another."""
    decontaminate: tuple[Location, ...] = ()
    """Evaluation sets. Problems that match one of their questions are dropped."""


class SelectSettings(Settings):
    """What is trained on."""

    size: int | None = Field(None, ge=1)
    """The most rows that `sft` may hold."""
