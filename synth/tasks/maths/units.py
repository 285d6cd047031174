"""Units: which words are the same unit, and how units of one kind convert."""

import re
from fractions import Fraction
from typing import NamedTuple

from corrigo.synth.numerals import SCALES

# For each kind: the size of a unit, and its names in the singular.
_KINDS = {
    "length": {
        "1/1000": "mm millimeter millimetre",
        "1/100": "cm centimeter centimetre",
        "1/10": "dm decimeter decimetre",
        "1": "m meter metre",
        "1000": "km kilometer kilometre",
        "0.0254": "in inch inche",
        "0.3048": "ft foot feet",
        "0.9144": "yd yard",
        "1609.344": "mi mile",
    },
    "mass": {
        "1/1000": "mg milligram",
        "1": "g gram",
        "1000": "kg kilogram kilo",
        "28.349523125": "oz ounce",
        "453.59237": "lb pound",
    },
    "time": {
        "1/1000": "ms millisecond",
        "1": "s sec second",
        "60": "min minute",
        "3600": "h hr hour",
        "86400": "day",
        "604800": "week",
    },
    "calendar": {"1": "month", "12": "yr year"},
    "volume": {
        "1/1000": "ml milliliter millilitre",
        "1": "l liter litre",
        "3.785411784": "gal gallon",
        "0.946352946": "qt quart",
    },
    "dollar": {"1": "$ usd dollar", "1/100": "¢ cent"},
    "euro": {"1": "€ eur euro"},
    "sterling": {"1": "£ gbp"},
    "angle": {"1": "deg degree"},
    "radian": {"1": "rad radian"},
    "celsius": {"1": "celsius"},
    "fahrenheit": {"1": "fahrenheit"},
}
# Working also converts between these. In an answer, most are only what is counted.
_IN_WORKING = {
    "calendar": {"120": "decade"},
    "mass": {"907184.74": "ton"},
    "volume": {"0.2365882365": "cup", "0.473176473": "pint"},
    "dollar": {
        "1/100": "penny pennies",
        "1/20": "nickel",
        "1/10": "dime",
        "1/4": "quarter",
        "1": "euro buck",
    },
    "count": {"2": "pair", "1e3": "k", **{str(size): word for word, size in SCALES.items()}},
}
_SPELLINGS = {
    r"\^\\circ ?c\b|degrees? c(?:elsius)?\b": "celsius",
    r"\^\\circ ?f\b|degrees? f(?:ahrenheit)?\b": "fahrenheit",
    r"\^\\circ": "deg",
    r"\bmph\b": "mi/h",
    r"\bk(?:ph|mh)\b": "km/h",
    r" (?:per|an?) ": "/",
    r"\b(?:square|sq)\.? (\w+)|(\w+) squared": r"\1\2^{2}",
    r"\b(?:cubic|cu)\.? (\w+)|(\w+) cubed": r"\1\2^{3}",
}
_RARE = re.compile("in$|ms|millis|dm|decim")
_FACTOR = re.compile(r" ?([a-z$€£¢]+)\.? ?(?:\^\{(-?\d)\})? ?")


class Unit(NamedTuple):
    kind: tuple[tuple[str, int], ...]
    """Each base kind with its power: length 1 and time -1 for a speed."""
    size: Fraction


def _named(kinds: dict[str, dict[str, str]]) -> dict[str, Unit]:
    entries = ((kind, *entry) for kind, sizes in kinds.items() for entry in sizes.items())
    return {
        n: Unit(((kind, 1),), Fraction(size))
        for kind, size, names in entries
        for n in names.split()
    }


_SIZES = _named(_KINDS)
ONE = Unit((("count", 1),), Fraction(1))
UNITS = {
    name + plural: unit
    for name, unit in (_SIZES | _named(_IN_WORKING)).items()
    for plural in ("", "s" * (len(name) > 1))
    if unit.kind[0][0] in ("length", "time", *_IN_WORKING) and not _RARE.match(name)
}
"""Those that working may convert, so that `4 × 30 minutes = 2 hours` is read as true."""


def known_unit(text: str) -> Unit | None:
    """The unit that the text names, such as `km/h` or `square feet`, if it is a known one."""
    text = text.lower()
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    kinds, size = [], Fraction(1)
    for index, part in enumerate(text.split("/")):
        factor = _FACTOR.fullmatch(part)
        found = factor and (_SIZES.get(factor[1]) or _SIZES.get(factor[1].removesuffix("s")))
        if not factor or not found:
            return None
        power = int(factor[2] or 1) * (-1 if index else 1)
        kinds.append((found.kind[0][0], power))
        size *= found.size**power
    return Unit(tuple(sorted(kinds)), size)


def leading_unit(text: str) -> Unit | None:
    """The known unit that a phrase such as `km from home` starts with."""
    words = text.split()[:4]
    starts = (" ".join(words[:count]) for count in range(len(words), 0, -1))
    return next(filter(None, map(known_unit, starts)), None)


def share_a_word(first: str, second: str) -> bool:
    """Whether two labels, such as `red apples` and `apple`, may name the same thing."""
    stems = [
        {word.rstrip("s")[:4] for word in re.findall(r"[^\W\d]+", label.lower())}
        for label in (first, second)
    ]
    return bool(stems[0] & stems[1])


def conversions(units: set[Unit]) -> set[Fraction]:
    """Every factor by which a value may differ for being put in another of these units."""
    if any(unit.kind == ONE.kind for unit in units):
        units = units | {ONE}
    factors = {a.size / b.size for a in units for b in units if a != b and a.kind == b.kind}
    return factors | {factor**power for factor in factors for power in (2, 3)}


def smaller_units(unit: Unit) -> set[Fraction]:
    """How many of each smaller unit make this one: a sum in minutes may be stated in hours."""
    sizes = {other.size for other in UNITS.values() if other.kind == unit.kind}
    if unit.kind == UNITS["cent"].kind:
        sizes = {UNITS["cent"].size}
    return {unit.size / size for size in sizes if size < unit.size}
