"""The ways in which two sides that differ may still be what a careful writer meant."""

import math
import re
from fractions import Fraction

from corrigo.synth.tasks.maths.equations.trees import (
    Incalculable,
    Leaf,
    Node,
    Tree,
    evaluate,
    leaves,
    terms,
)
from corrigo.synth.tasks.maths.units import ONE, UNITS, Unit, conversions, smaller_units

_ROUNDING = re.compile(
    r"\b(?:round|approx|about|roughly|around|nearest|nearly|almost|full|whole|complete|at least"
    r"|at most|integer|floor|ceil|estimat|remainder|left ?over)",
    re.IGNORECASE,
)
_REMAINDER = re.compile(
    r"[^\d\n.=]{0,30}?(?:(?:remainder|\b(?:rem|r))(?:\b|(?=\d))[^\d\n=]{0,12}(\d{1,30})"
    r"|(?:with|and) (\d{1,30}) (?:\w+ ){0,2}(?:left|remain|extra))",
    re.IGNORECASE,
)
_RECURRING = re.compile(r"\.\d*(?:33|66|67|83)$|\.\d{3,}$|^3\.14$")
_SPAN = re.compile(r"(?<![\d.,])(\d+)[-–—]\$?(\d+)(?![.,]?\d)")
_COUNTS_OFF = re.compile(
    r"\b(?:pages?|pp\.|years?|days?|ages?|numbers|lines|rows|chapters|seats|range|interval)"
    r"(?: of| is| are|:)? [$(\\ ]*$",
    re.IGNORECASE,
)


def agree(text: str, left: Tree, right: Tree, *, roughly: bool) -> bool:
    """Whether the sides are equal once rounding, percent signs and units are allowed for."""
    on_left, on_right = leaves(left), leaves(right)
    try:
        pairs = [(left.value, right.value)]
        if any(leaf.percent for leaf in (*on_left, *on_right)):
            pairs += _percent_readings(left, right)
        pairs += _unit_readings(left, right)
    except Incalculable:
        return False
    context = text[max(0, on_left[0].start - 40) : on_right[-1].end + 80]
    hedged = roughly or _ROUNDING.search(context) is not None
    slack = max(_slack(text, leaf) for leaf in on_left)
    if roughly:
        slack = max(slack, Fraction(1, 20))
    if len(on_right) > 1:
        slack = max(slack, *(_slack(text, leaf) for leaf in on_right))
        scientific = len(on_right) == 3 and on_right[1].number == 10 and on_right[0].number
        if scientific and (places := _places(text, on_right[0])):
            slack = max(slack, 1 / (on_right[0].number * 10**places))
    for value, stated in pairs:
        if abs(value - stated) <= abs(value) * max(slack, Fraction(1, 10**20)):
            return True
        if len(on_right) == 1 and stated:
            written = on_right[0].number
            if _rounds_to(value * written / stated, written, _places(text, on_right[0]), hedged):
                return True
        elif not stated and hedged and abs(value) < 1:
            return True
    return False


def remainder(text: str, left: Tree, right: Tree) -> tuple[bool, int] | None:
    """For `17 / 5 = 3 remainder 2`: whether it is true, and where it ends."""
    if not (isinstance(left, Node) and left.operator == "/" and isinstance(right, Leaf)):
        return None
    if not (match := _REMAINDER.match(text, right.end)):
        return None
    dividend, divisor = (operand.value for operand in left.operands)
    return right.value * divisor + int(match[1] or match[2]) == dividend, match.end()


def is_range(text: str, left: Tree, right: Tree, *, said: bool) -> bool:
    """Whether a dash may mean "to", as in `120-128, which is 9 pages`.

    `said`: words join the two sides, and no equals sign.
    """
    on_left, on_right = leaves(left), leaves(right)
    written, stated = (text[side[0].start : side[-1].end] for side in (on_left, on_right))
    if _rises(written) and _rises(stated):
        return True  # As in `2-3 hours * 5 = 10-15 hours`.
    if len(on_left) != 2 or not isinstance(left, Node) or left.operator != "-" or right.value <= 0:
        return False
    first, last = (operand.value for operand in left.operands)
    if first > last:  # As in `9-5 is 8 hours`.
        return first <= 12 and right.value == last + 12 - first and "hours" in on_right[-1].words
    if right.value == last - first + 1:
        return True
    named = _COUNTS_OFF.search(text[max(0, on_left[0].start - 20) : on_left[0].start])
    ((family, _),) = (_unit(on_right[-1]) or ONE).kind
    timed = right.value == last - first and family in ("time", "calendar")
    return bool(named) or (_rises(written) and (said or timed))


def _rises(text: str) -> bool:
    return any(float(low) < float(high) for low, high in _SPAN.findall(text))


def counts_things(left: Tree, right: Tree) -> bool:
    """Whether a sum may be of things and not of numbers, as in `2 adults + 3 children = $40`."""
    parts = terms(left)
    labels = {leaf.words for leaf in parts if isinstance(leaf, Leaf) and not leaf.currency}
    if len(parts) == 1 or not any(labels):
        return False
    if len({_unit(leaf) for leaf in (*leaves(left), *leaves(right))} - {None}) > 1:
        return True
    stated = leaves(right)[-1]
    if len({words[0] for words in (*labels, stated.words) if words}) == 1 and not stated.currency:
        return False
    return abs(left.value - right.value) * 4 > abs(left.value)


def _rounds_to(value: Fraction, stated: Fraction, places: int, hedged: bool) -> bool:
    error = abs(value - stated) * 10**places
    if places:
        # Cutting a decimal short is as common as rounding it, but not for a value that ends.
        recurs = 10**6 % value.denominator != 0
        return error * 2 <= 1 or (error < 1 and (hedged or recurs) and stated < value)
    if hedged:
        return stated in (math.floor(value), math.ceil(value))
    return bool(error * 2 <= 1 and error * 50 <= abs(value))


def _places(text: str, leaf: Leaf) -> int:
    return len(text[leaf.start : leaf.end].partition(".")[2])


def _slack(text: str, leaf: Leaf) -> Fraction:
    """The relative error that a number brings with it if it was itself rounded, as 0.33 was."""
    if not leaf.number or not _RECURRING.search(text[leaf.start : leaf.end]):
        return Fraction(0)
    return min(Fraction(1, 10 ** _places(text, leaf)) / leaf.number, Fraction(1, 40))


def _percent_readings(left: Tree, right: Tree) -> list[tuple[Fraction, Fraction]]:
    def plain(tree: Tree) -> Fraction:
        return evaluate(tree, lambda leaf: leaf.number)

    parts = terms(left)
    shares = [leaf for leaf in leaves(left) if leaf.percent]
    pairs = [(left.value, plain(right))] if not shares else []
    # `20% + 30% = 50` and `0.2 × 100% = 20` drop a sign. `20% × 50 = 1000` is a mistake.
    if all(leaf in parts or leaf.number == 100 for leaf in shares) or plain(right) != right.value:
        pairs.append((plain(left), plain(right)))
    if isinstance(left, Node) and len(parts) > 1 and left.operands[1] in shares:
        whole, share = (operand.value for operand in left.operands)
        pairs.append((whole * (1 + share if left.operator == "+" else 1 - share), right.value))
    return pairs


def _unit_readings(left: Tree, right: Tree) -> list[tuple[Fraction, Fraction]]:
    every = (*leaves(left), *leaves(right))
    units = {UNITS[word] for leaf in every for word in leaf.words if word in UNITS}
    units |= {UNITS["$"] for leaf in every if leaf.currency}
    if not units:
        return []
    factors = conversions(units)
    stated = _unit(every[-1])
    if stated and not any(_unit(leaf) == stated for leaf in leaves(left)):
        factors |= smaller_units(stated)
    pairs = [(left.value / factor, right.value) for factor in factors]
    for default in (stated or ONE, ONE):

        def measure(leaf: Leaf, default: Unit = default) -> Fraction:
            return leaf.value * (_unit(leaf) or default).size

        size = (stated or ONE).size
        pairs.append((evaluate(left, measure) / size, evaluate(right, measure) / size))
    # The last reading of a sum in one unit is no reading at all: `3 × 4 = 12 hours` needs none.
    return pairs if len(units) > 1 or ONE.kind in {u.kind for u in units} else pairs[:-2]


def _unit(leaf: Leaf) -> Unit | None:
    named = next((UNITS[word] for word in leaf.words[:2] if word in UNITS), None)
    if leaf.currency and not (named and named.kind == ONE.kind):
        return UNITS["$"]
    return named
