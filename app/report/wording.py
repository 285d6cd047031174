"""How the page writes numbers and names. Each function is also a filter in the templates."""

import json
import math
from typing import Any

_NONE = "–"


def number(value: float | None, digits: int = 0) -> str:
    return _NONE if value is None or not math.isfinite(value) else f"{value:,.{digits}f}"


def percent(share: float | None) -> str:
    if share is None or not math.isfinite(share):
        return _NONE
    # Rounding must not make some into none, or most into all.
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.0%}" if share in (0, 1) else f"{share:.1%}"


def points(difference: float | None) -> str:
    """A difference of two shares, in percentage points."""
    return _NONE if difference is None else f"{100 * difference:+z.1f}".replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def words(name: str | None) -> str:
    return (name or "unknown").replace("_", " ")


def setting(value: Any) -> str:
    return _NONE if value is None else json.dumps(value, ensure_ascii=False)
