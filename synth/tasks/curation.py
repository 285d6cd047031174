"""What a kind knows about the worth of its questions and traces. Selection applies it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from corrigo.synth.tasks.trace import Exchange


@dataclass(frozen=True, kw_only=True)
class Curation:
    depth: Callable[[str], int]
    """Of a question. A budget takes the deepest first."""
    keywords: Callable[[str], Collection[str]]
    """Of a question. A budget takes one question for each before it takes a second."""
    waste: Callable[[Sequence[Exchange]], str | None]
    """Why a right trace is not worth learning from."""
