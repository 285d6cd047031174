"""A recorded reward as a number."""

import math
import re
from contextlib import suppress
from typing import Any

from corrigo.pipelines.stages.importing.golds import Unusable
from corrigo.storage.readers.columns import is_empty, structured

_MISSING = ("nan", "null", "none", "n/a", "na")
_WORDS = {
    **dict.fromkeys(("true", "yes", "pass", "passed", "success"), 1.0),
    **dict.fromkeys(("false", "no", "fail", "failed", "failure"), 0.0),
}


def read_reward(value: Any) -> float | None:
    """None where none was recorded. That is no reward of 0."""
    value = structured(value)
    if isinstance(value, dict) and ("reward" in value or len(value) == 1):
        return read_reward(value.get("reward", next(iter(value.values()))))
    if is_empty(value) or (text := str(value).strip().lower()) in _MISSING:
        return None
    text = re.sub(r"^(-?\d+),(?!\d{3}$)(\d+)$", r"\1.\2", text)
    with suppress(ValueError):
        if math.isfinite(reward := _WORDS[text] if text in _WORDS else float(text)):
            return reward
    raise Unusable(f"the reward `{str(value)[:40]}` is not one number, true or false")
