"""Mend false equations exactly, and carry each new value through the text after it."""

from decimal import Decimal
from fractions import Fraction

from corrigo.synth.tasks.maths.equations import equations, false_equations, numbers

_MOST_MENDS = 40


def carried(text: str, *, leave: frozenset[Fraction] = frozenset()) -> str | None:
    """`text` with every equation true, or None if they are many or a value has no exact form.

    A wrong result that is in `leave` is taken to mean something else in the later working.
    """
    if len(equations(text)) > _MOST_MENDS:
        return None  # Each mend reads the text again.
    for _ in range(_MOST_MENDS + 1):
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
    results = {at for equation in equations(text) for at in range(*equation.stated_span)}
    pieces, end = [], 0
    for number in numbers(text):
        written = text[number.start : number.end]
        if number.value != old or written.isalpha() or number.start in results:
            continue
        lead = text[text.rfind("\n", 0, number.start) + 1 : number.start]
        is_item = text.startswith((". ", ") "), number.end) and number.start and not lead.strip()
        if not is_item and lead[-5:].lower() != "step ":
            pieces += [text[end : number.start], spelled(new, written) or written]
            end = number.end
    return "".join([*pieces, text[end:]])
