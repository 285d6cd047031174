"""Units: which words are the same unit, and how units of one kind convert."""

import re
from dataclasses import dataclass
from fractions import Fraction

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
_SIZES = {
    name: (kind, Fraction(size))
    for kind, sizes in _KINDS.items()
    for size, names in sizes.items()
    for name in names.split()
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
_FACTOR = re.compile(r" ?([a-z$€£¢]+)\.? ?(?:\^\{(-?\d)\})? ?")


@dataclass(frozen=True, slots=True)
class Unit:
    kind: tuple[tuple[str, int], ...]
    """Each base kind with its power: length 1 and time -1 for a speed."""
    size: Fraction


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
        kinds.append((found[0], power))
        size *= found[1] ** power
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
