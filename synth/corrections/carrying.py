"""Mend false equations exactly, and carry each new value through the text after it."""

from decimal import Decimal
from fractions import Fraction

from corrigo.synth.equations import equations, false_equations, numbers

_MOST_MENDS = 40


def carried(text: str, *, leave: frozenset[Fraction] = frozenset()) -> str | None:
    """`text` with every equation true, or None if some value cannot be written exactly.

    A wrong result that is in `leave` is taken to mean something else in the later working.
    """
    for _ in range(_MOST_MENDS):
        false = false_equations(text)
        if not false:
            return text
        start, end = false[0].stated_span
        stated = numbers(text[start:end])
        if len(stated) != 1:
            return None
        old, new = stated[0], false[0].value
        start, end = start + old.start, start + old.end
        if (spelling := spelled(new, like=text[start:end])) is None:
            return None
        rest = text[end:]
        working = max((e.end for e in equations(rest)), default=0) if old.value in leave else 0
        text = (
            text[:start] + spelling + rest[:working] + _substituted(rest[working:], old.value, new)
        )
    return None


def spelled(value: Fraction, like: str = "") -> str | None:
    """A value in the notation of `like`, or None if it has no short exact decimal."""
    if value.denominator > 1 and "frac" in like:
        return f"\\frac{{{value.numerator}}}{{{value.denominator}}}"
    if value.denominator > 1 and "/" in like:
        return str(value)
    if 10**6 % value.denominator:
        return None
    decimal = Decimal(value.numerator * 10**6 // value.denominator).scaleb(-6).normalize()
    cents = len(like.partition(".")[2]) == 2 and not 100 % value.denominator
    return format(decimal, f"{',' * (',' in like)}{'.2' * cents}f")


def _substituted(text: str, old: Fraction, new: Fraction) -> str:
    # Later results stay as they are: their own equations will show whether they must change.
    results = [range(*equation.stated_span) for equation in equations(text)]
    for number in reversed(numbers(text)):
        written = text[number.start : number.end]
        is_marker = text[number.end : number.end + 2] in (". ", ") ") and (
            not text[: number.start].rpartition("\n")[2].strip() and number.start > 0
        )
        is_marker |= text[: number.start].lower().endswith("step ")
        if number.value != old or is_marker or written.isalpha():
            continue
        if not any(number.start in result for result in results):
            text = text[: number.start] + (spelled(new, written) or written) + text[number.end :]
    return text
