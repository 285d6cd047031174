"""Multiply a calculation out, to tell whether it is a part of another.

A reference that computes (3 + 2) × 5 and an attempt that computes 3 × 5 share no result. Written
as sums of products, 3 × 5 is plainly one term of the reference: the attempt is on another route.
"""

from collections.abc import Callable
from typing import NamedTuple

from corrigo.synth.tasks.maths.equations.trees import Leaf, Tree
from corrigo.synth.tasks.maths.working import key

_MAX_TERMS = 24
_MAX_FACTORS = 6


class Term(NamedTuple):
    value: float
    factors: tuple[float, ...]


Sum = tuple[Term, ...]


def expand(tree: Tree, known: Callable[[float], Sum | None]) -> Sum:
    """`known` gives the expansion of an earlier result, to put in the place of that number."""
    if isinstance(tree, Leaf):
        value = key(tree.value)
        return known(value) or _atom(value)
    operator = tree.operator
    if operator not in ("+", "-", "*", "/"):
        return _atom(key(tree.value))
    left, right = expand(tree.operands[0], known), expand(tree.operands[1], known)
    if operator == "+":
        terms = left + right
    elif operator == "-":
        terms = left + tuple(Term(-term.value, term.factors) for term in right)
    else:
        if operator == "/":
            divisor = right[0] if len(right) == 1 else _atom(key(tree.operands[1].value))[0]
            if not divisor.value or not all(divisor.factors):
                return _atom(key(tree.value))
            right = (Term(1 / divisor.value, tuple(1 / factor for factor in divisor.factors)),)
        terms = tuple(Term(a.value * b.value, a.factors + b.factors) for a in left for b in right)
    if len(terms) > _MAX_TERMS or any(len(term.factors) > _MAX_FACTORS for term in terms):
        return _atom(key(tree.value))
    return terms


def is_part(part: Sum, whole: Sum) -> bool:
    """Whether `part`, times some factors of `whole`, is among the terms of `whole`."""
    if not part[0].value:
        return False
    for term in whole:
        scale = term.value / part[0].value
        products = _products(term.factors)
        if len(part) == 1:
            size = abs(part[0].value)
            if round(size, 6) in products or round(1 / size, 6) in products:
                return True
        elif round(abs(scale), 6) in products and holds_all(whole, part, scale):
            return True
    return False


def holds_all(whole: Sum, part: Sum, scale: float) -> bool:
    unmatched = [round(term.value, 6) for term in whole]
    missing: list[float] = []
    for term in part:
        value = round(term.value * scale, 6)
        if value in unmatched:
            unmatched.remove(value)
        elif -value in missing:
            missing.remove(-value)  # It cancels out.
        else:
            missing.append(value)
    return not missing


def _products(factors: tuple[float, ...]) -> set[float]:
    products = [1.0]
    for factor in factors:
        products += [product * factor for product in products]
    return {round(product, 6) for product in products}


def _atom(value: float) -> Sum:
    return (Term(value, (abs(value),)),)
