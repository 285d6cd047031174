"""What each step of an attempt shows when it is held against the right routes."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from corrigo.synth.tasks.maths.equations.algebra import Linear
from corrigo.synth.tasks.maths.equations.trees import nodes
from corrigo.synth.tasks.maths.routes import Ways
from corrigo.synth.tasks.maths.working import Calculation


class Difference(StrEnum):
    """Closest first."""

    OPERATOR = "other_operator"
    ORDER = "other_order"
    LEFT_OUT = "operand_left_out"
    EXTRA = "operand_added"
    OPERAND = "other_operand"


@dataclass(slots=True)
class Departure:
    calculation: Calculation
    valid_part: bool
    """Whether it may yet be a part of a right calculation, taken in another order."""
    difference: Difference | None = None
    counterpart: Calculation | None = None
    skipped: Calculation | None = None
    """A right calculation that one of its operands should have gone through first."""
    repair: float | None = None
    """A right quantity which, in the place of its result, takes the attempt to the gold."""


def compare(departure: Departure, route: Ways, reached: set[float]) -> None:
    """Find its counterpart among the right calculations that the attempt never makes."""
    ranks = list(Difference)
    for right in route.calculations:
        if right.result in reached or not (found := _difference(departure.calculation, right)):
            continue
        if not departure.difference or ranks.index(found) < ranks.index(departure.difference):
            departure.difference, departure.counterpart = found, right
        if found is Difference.OPERAND and not departure.skipped:
            (used,), (needed,) = unshared(departure.calculation, right)
            source = right.sources.get(needed)
            if source and used in source.operands and needed not in reached:
                departure.skipped = source
                if departure.difference is Difference.OPERAND:
                    departure.counterpart = right


def operators(calculation: Calculation) -> list[str]:
    return [node.operator for node in nodes(calculation.equation.tree)]


def unshared(made: Calculation, right: Calculation) -> tuple[list[float], list[float]]:
    """The operands that only the first has, and those that only the second has."""
    only_made, only_right = [], list(right.operands)
    for operand in made.operands:
        if operand in only_right:
            only_right.remove(operand)
        else:
            only_made.append(operand)
    return only_made, only_right


def _difference(made: Calculation, right: Calculation) -> Difference | None:
    extra, lacking = unshared(made, right)
    if len(extra) == len(made.operands):
        return None
    if not extra and not lacking:
        same = Counter(operators(made)) == Counter(operators(right))
        return Difference.ORDER if same else Difference.OPERATOR
    if not (set(operators(made)) <= set(operators(right)) or not lacking):
        return None
    if not extra or not lacking:
        return Difference.EXTRA if extra else Difference.LEFT_OUT
    return Difference.OPERAND if len(extra) == len(lacking) == 1 else None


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
