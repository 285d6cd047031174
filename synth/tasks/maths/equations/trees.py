"""Expression trees, and their exact values. Nothing here runs text as code."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction

from corrigo.synth.numerals import show

_MAX_BITS = 4096
_MAX_FACTORIAL = 300
_ROOT_DIGITS = 10**30
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "neg": 3, "^": 4}
_SIGNS = {"+": " + ", "-": " - ", "*": " × ", "/": " / ", "^": "^"}


class Incalculable(ArithmeticError):
    """The value is undefined, or too large to be worth finding."""


@dataclass(slots=True)
class Leaf:
    number: Fraction
    """As written: 25 for `25%`."""
    start: int
    end: int
    currency: bool = False
    percent: bool = False
    words: tuple[str, ...] = ()
    """The unit or label that follows it."""

    @property
    def value(self) -> Fraction:
        return self.number / 100 if self.percent else self.number


@dataclass(slots=True)
class Node:
    operator: str
    """One of + - * / ^ neg sqrt ! choose."""
    operands: tuple["Leaf | Node", ...]
    value: Fraction


Tree = Leaf | Node


def apply(operator: str, *operands: Tree) -> Node:
    return Node(operator, operands, calculate(operator, *[operand.value for operand in operands]))


def calculate(operator: str, a: Fraction, b: Fraction = Fraction(0)) -> Fraction:
    if operator == "+":
        value = a + b
    elif operator == "-":
        value = a - b
    elif operator == "*":
        value = a * b
    elif operator == "/" and b:
        value = a / b
    elif operator == "neg":
        value = -a
    elif operator == "sqrt" and a >= 0:
        root = math.isqrt(a.numerator * a.denominator * _ROOT_DIGITS**2)
        value = Fraction(root, a.denominator * _ROOT_DIGITS)
    elif operator == "^" and b.denominator == 1 and (a or b > 0) and _bits(a) * abs(b) <= _MAX_BITS:
        value = a**b.numerator
    elif operator == "!" and a.denominator == 1 and 0 <= a <= _MAX_FACTORIAL:
        value = Fraction(math.factorial(a.numerator))
    elif operator == "choose" and a.denominator == b.denominator == 1 and 0 <= b <= a <= _MAX_BITS:
        value = Fraction(math.comb(a.numerator, b.numerator))
    else:
        raise Incalculable
    # The bound also keeps every value within the range of a float.
    if _bits(value) > 1000:
        raise Incalculable
    return value


def evaluate(tree: Tree, read: Callable[[Leaf], Fraction]) -> Fraction:
    """The tree's value when each number is read another way."""
    if isinstance(tree, Leaf):
        return read(tree)
    return calculate(tree.operator, *(evaluate(operand, read) for operand in tree.operands))


def leaves(tree: Tree) -> list[Leaf]:
    if isinstance(tree, Leaf):
        return [tree]
    return [leaf for operand in tree.operands for leaf in leaves(operand)]


def nodes(tree: Tree) -> Iterator[Node]:
    """Each operation, in the order in which it is done."""
    if isinstance(tree, Node):
        for operand in tree.operands:
            yield from nodes(operand)
        yield tree


def terms(tree: Tree) -> list[Tree]:
    """What a sum or difference is made of. Any other tree is its own only term."""
    if isinstance(tree, Node) and tree.operator in ("+", "-"):
        return [term for operand in tree.operands for term in terms(operand)]
    return [tree]


def render(tree: Tree, context: int = 0) -> str:
    """Plain text with no units or markup: `12 × (3 + 4)`."""
    if isinstance(tree, Leaf):
        text = show(tree.number)
        text = f"({text})" if "/" in text and context > 1 else text
        return f"{text}%" if tree.percent else text
    first, last = tree.operands[0], tree.operands[-1]
    if tree.operator == "sqrt":
        return f"√{render(first, 5)}"
    if tree.operator == "!":
        return f"{render(first, 5)}!"
    if tree.operator == "choose":
        return f"C({render(first)}, {render(last)})"
    rank = _PRECEDENCE[tree.operator]
    if tree.operator == "neg":
        text = f"-{render(first, rank + 1)}"
        return f"({text})" if context > 1 else text
    text = render(first, rank + (rank == 4)) + _SIGNS[tree.operator] + render(last, rank + 1)
    return f"({text})" if rank < context else text


def _bits(value: Fraction) -> int:
    above, below = value.as_integer_ratio()
    return (abs(above) | below).bit_length()
