"""Settings of tool use."""

from typing import Literal

from pydantic import Field

from corrigo.storage.settings import Settings


class ToolSettings(Settings):
    """How the policy calls tools while it solves a problem."""

    style: Literal["code", "native", "tags"] = "code"
    """`code`: a fenced Python block is run, and its output follows in the same turn. `native`: the
    chat template's function calls, for any tool and any server. `tags`: Search-R1's `<search>`,
    answered by `<information>` in the same turn."""
    max_calls: int = Field(4, ge=1)
    """The most calls that are run for one attempt."""
    seconds: float = Field(10, gt=0, le=3600)
    """Processor time for one call. A call that only waits gets three times as long."""
    memory_mb: int = Field(1024, ge=64, le=1 << 20)
    """Address space for one call. As many calls run at once as there are cores."""
    output_characters: int = Field(2000, ge=200, le=100_000)
    """The most that the model is shown of one output. A longer one loses its middle."""
    allow_unsandboxed: bool = False
    """Where no sandbox works, run the model's code anyway, with your files and your network."""

    def identity(self) -> dict[str, object]:
        """What decides a rollout."""
        return self.model_dump(mode="json", exclude={"allow_unsandboxed"})
