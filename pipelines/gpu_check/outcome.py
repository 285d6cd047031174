"""How a check ends."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Outcome:
    check: str
    status: Literal["passed", "failed", "skipped"]
    reason: str
    seconds: float = 0.0


class Skipped(Exception):
    """This host cannot run the check."""


class Failed(Exception):
    """The path ran, and its result is wrong."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)
