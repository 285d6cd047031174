"""A calculation with one kind of operator, so that it can be put into words."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from corrigo.synth.tasks.maths.equations import Equation
from corrigo.synth.tasks.maths.equations.trees import Leaf, Node, render

_VERBS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide"}
_INVERSES = ({"add", "subtract"}, {"multiply", "divide"})


@dataclass(frozen=True)
class Operation:
    verb: str
    """add, subtract, multiply or divide."""
    terms: tuple[str, ...]
    values: tuple[Fraction, ...]

    def words(self) -> str:
        """Such as `subtract 5 from 12`."""
        first, *rest = self.terms
        if self.verb == "add":
            return f"add {_listed(list(self.terms))}"
        if self.verb == "subtract":
            return f"subtract {_listed(rest)} from {first}"
        return f"{self.verb} {first} by {' and by '.join(rest)}"


def operation_of(equation: Equation) -> Operation | None:
    tree = equation.tree
    if not isinstance(tree, Node) or tree.operator not in _VERBS:
        return None
    operator = tree.operator
    leaves: list[Leaf] = []
    while isinstance(tree, Node):
        if tree.operator != operator or not isinstance(last := tree.operands[1], Leaf):
            return None
        leaves.insert(0, last)
        tree = tree.operands[0]
    leaves.insert(0, tree)
    terms = tuple(render(leaf) for leaf in leaves)
    return Operation(_VERBS[operator], terms, tuple(leaf.value for leaf in leaves))


def circular(found: Sequence[Equation], value: Fraction | None) -> Equation | None:
    """The first calculation to give `value`, if it only undoes an earlier one that assumed it."""
    first = next((index for index, equation in enumerate(found) if equation.value == value), 0)
    if not first or (undoing := operation_of(found[first])) is None:
        return None
    for earlier in found[:first]:
        done = operation_of(earlier)
        if done and {done.verb, undoing.verb} in _INVERSES and earlier.value in undoing.values:
            used = sorted((*undoing.values, found[first].value))
            if used == sorted((*done.values, earlier.value)):
                return found[first]
    return None


def _listed(terms: list[str]) -> str:
    return terms[0] if len(terms) == 1 else f"{', '.join(terms[:-1])} and {terms[-1]}"
