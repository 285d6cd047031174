"""What a user can ask of an export."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from corrigo.storage.errors import UserError, did_you_mean

SPLITS = ("train", "validation")
_CHOICES = {
    "split": SPLITS,
    "render": ("path", "reflection"),
    "rungs": ("start", "open", "all"),
    "view": ("sft", "rl", "preferences", "step_labels", "recovery_prompts"),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    where: str | None = None
    """An SQL condition on the rows of the format's view."""
    tokenizer: str | None = None
    """A name on the Hub or a folder, in place of the policy's."""
    max_length: int | None = None
    """Leave out rows of more tokens."""
    mix: Mapping[str, float] | None = None
    """Shares of the training rows, by method or family."""
    seed: int = 0
    split: str | None = None
    """Only this split. Without it a folder gets both, and a single file the training rows."""
    shard_rows: int | None = None
    rungs: str | None = None
    """For RL formats: the rung on which a problem starts (the default), the open one, or all."""
    view: str | None = None
    """For `hf`: the view to publish (by default `sft`). For RL formats: `recovery_prompts`."""
    render: str | None = None
    """For the view `sft`: corrections as `path` or `reflection`, whatever the recipe chose."""

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise UserError(f"--{name} cannot be `{value}`. {did_you_mean(value, choices)}")
        for flag, count in (("--max-length", self.max_length), ("--shard-rows", self.shard_rows)):
            if count is not None and count < 1:
                raise UserError(f"{flag} must be at least 1, not {count}.")
        for name, share in (self.mix or {}).items():
            if not 0 < share < math.inf:
                raise UserError(
                    f"--mix: the share of `{name}` must be a number above 0. "
                    "To have none of a method, do not name it."
                )


def parse_mix(text: str) -> dict[str, float]:
    """Read `reflection=2,plain=1`."""
    mix = {}
    for part in text.split(","):
        name, _, share = (word.strip() for word in part.partition("="))
        if name in mix:
            raise UserError(f"--mix names `{name}` twice.")
        try:
            mix[name] = float(share)
        except ValueError:
            raise UserError(
                f"--mix: cannot read `{part}`. Write shares as in `reflection=2,plain=1`."
            ) from None
    return mix
