"""Routes: the reference and the correct siblings, as steps that can be lent to an attempt."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher

from corrigo.storage import spans
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.segments import Origin
from corrigo.synth.corrections.style import MARKER
from corrigo.synth.steps import split_steps

_COPIED_SHARE = 0.8


@dataclass(frozen=True)
class Route:
    steps: tuple[str, ...]
    origin: Origin
    sibling_id: str | None = None

    def after(self, prefix: str) -> tuple[str, ...]:
        """The steps that `prefix` has not yet taken."""
        written = " ".join(MARKER.sub("", prefix).split())
        return tuple(s for s in self.steps if " ".join(MARKER.sub("", s).split()) not in written)


def routes_of(reference: str | None, siblings: Iterable[Attempt]) -> tuple[Route, ...]:
    def steps(solution: str) -> tuple[str, ...]:
        return tuple(step.rstrip() for step in split_steps(spans.said(solution).strip()))

    routes = [Route(steps(reference or ""), Origin.REFERENCE)]
    routes += [Route(steps(s.response), Origin.POLICY, s.id) for s in siblings if not s.turns]
    return tuple(route for route in routes if route.steps)


def origin_of(text: str, routes: Iterable[Route], writer: Origin) -> Origin:
    """Whose text it is: the reference's, if a model that saw the reference mostly copied it."""
    words = text.split()
    for route in routes:
        if route.origin is Origin.REFERENCE:
            matcher = SequenceMatcher(None, words, " ".join(route.steps).split(), autojunk=False)
            copied = sum(run.size for run in matcher.get_matching_blocks() if run.size > 2)
            return Origin.REFERENCE if copied > _COPIED_SHARE * len(words) else writer
    return writer
