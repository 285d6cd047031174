"""What each step of an attempt shows when it is held against the right routes."""

from dataclasses import dataclass, field

from corrigo.synth.tasks.maths.equations.algebra import Linear
from corrigo.synth.tasks.maths.locate.departures import Departure


@dataclass(slots=True)
class Clues:
    """`signs` are the names that the hazard model weighs. The rest is for the explanation."""

    signs: set[str] = field(default_factory=set)
    departures: list[Departure] = field(default_factory=list)
    """Its calculations that no right solution has."""
    unfounded: list[float] = field(default_factory=list)
    """Numbers that are not given, not worked out and not on a right route."""
    algebra: tuple[Linear | None, Linear] | None = None
    """An equation whose solution is on no right route, and the one that it was made from."""


_STRONG = frozenset(
    (
        "false_equation",
        "astray",
        "unfounded",
        "unfounded_in_algebra",
        "wrong_solution",
        "changed_solution",
    )
)
_FORESEEN = frozenset(("false_equation", "astray", "same_calculation"))


def add_context(clues: list[Clues]) -> None:
    """Tell each step what the steps before and after it show."""
    before: set[str] = set()
    for step in clues:
        strong = not step.signs.isdisjoint(_STRONG)
        suspect = strong or "other_route" in step.signs
        if suspect:
            step.signs.add("suspect" if before else "first_suspect")
        step.signs |= before
        if suspect:
            before.add("after_suspect")
        if strong:
            before.add("after_strong")
        if "false_equation" in step.signs:
            before.add("after_false")
    after: set[str] = set()
    for step in reversed(clues):
        if not before and not step.signs.isdisjoint(("claims_answer", "stops_short")):
            step.signs.add("sole_claim")
        if step.departures:
            step.signs |= after
        after.update(f"{sign}_later" for sign in step.signs & _FORESEEN)
