"""Units that convert into one another, so that `4 × 30 minutes = 2 hours` is read as true."""

from fractions import Fraction
from typing import NamedTuple


class Unit(NamedTuple):
    family: str
    size: Fraction


# Months and years are a family of their own, because a month is no fixed number of days.
_FAMILIES = {
    "time": "second sec s=1; minute min=60; hour hr h=3600; day=86400; week=604800",
    "calendar": "month=1; year yr=12; decade=120",
    "money": "cent penny pennies ¢=1; nickel=5; dime=10; quarter=25; dollar euro buck $=100",
    "metric length": "millimeter millimetre mm=1; centimeter centimetre cm=10; meter metre m=1000;"
    "kilometer kilometre km=1000000",
    "length": "inch inches=1; foot feet ft=12; yard yd=36; mile mi=63360",
    "metric mass": "milligram mg=1; gram g=1000; kilogram kilo kg=1000000",
    "weight": "ounce oz=1; pound lb=16; ton=32000",
    "metric volume": "milliliter millilitre ml=1; liter litre l=1000",
    "volume": "cup=1; pint=2; quart=4; gallon gal=16",
    "count": "pair=2; dozen=12; hundred=100; thousand k=1000; million=1000000; billion=1000000000",
}


def _units() -> dict[str, Unit]:
    units = {}
    for family, entries in _FAMILIES.items():
        for entry in entries.split(";"):
            names, size = entry.split("=")
            for name in names.split():
                units[name] = Unit(family, Fraction(size))
                if len(name) > 1:
                    units[f"{name}s"] = units[name]
    return units


UNITS = _units()
ONE = Unit("count", Fraction(1))


def conversions(units: set[Unit]) -> set[Fraction]:
    """Every factor by which a value may differ for being put in another of these units."""
    if any(unit.family == "count" for unit in units):
        units = units | {ONE}
    factors = {a.size / b.size for a in units for b in units if a != b and a.family == b.family}
    return factors | {factor**power for factor in factors for power in (2, 3)}


def smaller_units(unit: Unit) -> set[Fraction]:
    """How many of each smaller unit make this one: a sum in minutes may be stated in hours."""
    sizes = {other.size for other in UNITS.values() if other.family == unit.family}
    if unit.family == "money":
        sizes = {Fraction(1)}
    return {unit.size / size for size in sizes if size < unit.size}
