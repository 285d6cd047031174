"""What a method hands back: a proposal for the gates, or the reason why it has none."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile

from corrigo.storage.records.segments import Kind, Origin, Segment


@dataclass(frozen=True)
class Proposal:
    segments: tuple[Segment, ...]
    finished: bool = True
    """False for a lone step, which the policy must then be able to go on from."""
    truncated: bool = False
    """Whether the length limit cut off any of its text."""
    restart: bool = False
    """Whether what follows the reflection is a whole solution, which ignores the prefix."""
    probe: str | None = None
    """A start of the solution, short of the answer, from which the policy must reach the gold."""
    evidence: Mapping[str, object] = field(default_factory=dict)
    """JSON values to store with the row."""
    keeps_outcome: bool = False
    """Whether it leaves its environment as the attempt did, so that a recorded reward holds."""

    @property
    def text(self) -> str:
        return joined(self.segments)

    @property
    def prefix(self) -> str:
        return joined(segment for segment in self.segments if segment.kind is Kind.PREFIX)

    @property
    def start(self) -> str:
        """The prefix with its tools' outputs."""
        return joined(takewhile(lambda s: s.kind in (Kind.PREFIX, Kind.TOOL_OUTPUT), self.segments))

    @property
    def uses_tools(self) -> bool:
        return any(segment.kind is Kind.TOOL_OUTPUT for segment in self.segments)

    def with_prefix_masked(self) -> "Proposal":
        segments = (replace(s, train=False) if s.kind is Kind.PREFIX else s for s in self.segments)
        return replace(self, segments=tuple(segments))

    def sound_path(self) -> tuple[Segment, ...]:
        """The solution as if the mistake had never been made."""
        kinds = [segment.kind for segment in self.segments]
        if self.uses_tools and Kind.ERROR in kinds and Kind.REFLECTION in kinds:
            # What a wrong turn's calls returned goes with it.
            first, last = kinds.index(Kind.ERROR), kinds.index(Kind.REFLECTION)
            return (*self.segments[:first], *self.segments[last + 1 :])
        left_out = {Kind.ERROR, Kind.REFLECTION, *([Kind.PREFIX] if self.restart else [])}
        return tuple(segment for segment in self.segments if segment.kind not in left_out)


@dataclass(frozen=True)
class Rejected:
    gate: str
    reason: str
    segments: tuple[Segment, ...] = ()


def trained(text: str, kind: Kind, origin: Origin) -> Segment:
    return Segment(text=text, kind=kind, origin=origin, train=True)


def joined(segments: Iterable[Segment]) -> str:
    return "".join(segment.text for segment in segments)
