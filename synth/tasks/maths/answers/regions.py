"""Sets of real numbers, however written: intervals, unions, inequalities or set-builder form."""

import re
from typing import Any

import sympy

from corrigo.synth.tasks.maths.answers.expressions import Unreadable, read_expression, same_value_of
from corrigo.synth.tasks.maths.answers.notation import (
    inside,
    split_outside_brackets,
    without_text_commands,
)

Region = Any

INEQUALITY = re.compile(r"<|>|\\[lg]e(?![a-z])|\\ne(?![a-z])|!=")
_SIGNS = {"<": sympy.Lt, ">": sympy.Gt, r"\le": sympy.Le, r"\ge": sympy.Ge}
_COMMA = re.compile(",")
_OR = re.compile(r",? ?\bor\b|\\cup")
_AND = re.compile(r",? ?\band\b|\\cap")
_WITHOUT = re.compile(r"\\setminus|(?<=[})\]]) ?- ?(?=\\\{)")
_MEMBER = re.compile(r"\\?[a-zA-Z]+ ?(?:\\in(?![a-z])|(=))(.+)")
_BUILDER = re.compile(r"\\?[a-zA-Z]+ ?(?:\\in ?\\mathbb ?\{R\} ?)?[|:](.+)")
_REALS = re.compile(r"\\mathbb ?\{? ?R\}?|R|(?i:all real numbers|all reals)")
_EMPTY = re.compile(r"\\emptyset|\\\{ ?\\\}|(?i:(?:the )?empty set|no (?:real )?solutions?|none)")
_SURELY = re.compile(
    rf"{INEQUALITY.pattern}|\\(?:cup|cap|setminus|emptyset|mathbb|in)(?![a-z])"
    r"|[(\[] ?-\\infty ?,|\\infty ?[)\]]|^\\\{ ?[a-z] ?[|:]"
)


def is_region(text: str) -> bool:
    """Whether the text can only be a set of numbers. `(1, 2)` can be a point as well."""
    half_open = inside(text, "(", "]") or inside(text, "[", ")")
    return bool(half_open or _SURELY.search(text))


def same_region(gold: str, answer: str) -> bool | None:
    first, second = (_pieces(_read(without_text_commands(text))) for text in (gold, answer))
    if len(first) != len(second):
        return False
    outcomes = set()
    for wanted, given in zip(first, second, strict=True):
        if wanted[2:] != given[2:]:
            return False
        for end, other in zip(wanted[:2], given[:2], strict=True):
            same = same_value_of(end, other)
            # An end such as 1.41 may be the other's square root, rounded.
            irrational = end.is_Rational != other.is_Rational and (end - other).is_number
            close = irrational and abs(end - other) * 200 < abs(end)
            outcomes.add(None if same is False and close else same)
    return False if False in outcomes else None if None in outcomes else True


def _read(text: str) -> Region:
    for separator, combine in ((_OR, sympy.Union), (_AND, sympy.Intersection)):
        if len(parts := split_outside_brackets(text, separator)[::2]) > 1:
            return combine(*map(_read, parts))
    if len(parts := split_outside_brackets(text, _COMMA)[::2]) > 1:
        # `x > 0, x < 5` lists conditions, and `x < 0, x > 5` lists pieces.
        regions = [_read(part) for part in parts]
        return sympy.Intersection(*regions) or sympy.Union(*regions)
    if len(parts := split_outside_brackets(text, _WITHOUT)[::2]) == 2:
        return _read(parts[0]) - _read(parts[1])
    if _REALS.fullmatch(text):
        return sympy.Interval(-sympy.oo, sympy.oo)
    if _EMPTY.fullmatch(text):
        return sympy.EmptySet
    if text.startswith(r"\{") and text.endswith(r"\}"):
        if builder := _BUILDER.fullmatch(text[2:-2].strip()):
            return _read(builder[1].strip())
        members = split_outside_brackets(text[2:-2], _COMMA)[::2]
        return sympy.FiniteSet(*map(read_expression, members))
    if member := _MEMBER.fullmatch(text):
        return _read(member[2].strip())
    if len(chain := split_outside_brackets(text, INEQUALITY)) > 1:
        return _solve(chain)
    ends = split_outside_brackets(inside(text, "([", ")]") or "", _COMMA)[::2]
    if len(ends) == 2:
        low, high = map(read_expression, ends)
        return sympy.Interval(low, high, text[0] == "(", text[-1] == ")")
    point = read_expression(text)
    if not point.is_number:
        raise Unreadable
    return sympy.FiniteSet(point)


def _solve(chain: list[str]) -> Region:
    terms = [read_expression(term) for term in chain[::2]]
    symbols = set().union(*(term.free_symbols for term in terms))
    if len(symbols) != 1:
        raise Unreadable
    (variable,) = symbols
    regions = []
    for left, sign, right in zip(terms, chain[1::2], terms[1:], strict=False):
        relation = _SIGNS.get(sign, sympy.Ne)(left, right)
        regions.append(sympy.solveset(relation, variable, sympy.Reals))
    return sympy.Intersection(*regions)


def _pieces(region: Region) -> list[tuple[Any, Any, bool, bool]]:
    """The ends of each interval or point, in order, and whether each end is left out."""
    pieces = []
    for part in region.args if isinstance(region, sympy.Union) else [region]:
        if isinstance(part, sympy.Interval):
            pieces.append((part.start, part.end, bool(part.left_open), bool(part.right_open)))
        elif isinstance(part, sympy.FiniteSet):
            pieces += [(point, point, False, False) for point in part.args]
        elif part is not sympy.EmptySet:
            raise Unreadable
    return sorted(pieces, key=lambda piece: piece[0]) if len(pieces) > 1 else pieces
