"""Plain numbers with their units, read and compared exactly."""

import re
import struct
from dataclasses import dataclass, replace
from fractions import Fraction

from corrigo.synth.numerals import ONES, SCALES, SMALL, TENS
from corrigo.synth.tasks.maths.answers import locales
from corrigo.synth.tasks.maths.answers.notation import without_text_commands
from corrigo.synth.tasks.maths.units import known_unit, leading_unit, share_a_word

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_RANKS = {word: rank for rank, word in enumerate(_ORDINALS.split(), 1)}
_PARTS = {"half": 2, "halve": 2, "quarter": 4, "hundredth": 100, "thousandth": 1000}
_PARTS |= {word: rank for word, rank in _RANKS.items() if rank > 2}
_MULTIPLES = SCALES | {"trillion": 10**12} | locales.SCALES
# "3 tenths" is read like "3 million". But "3 quarters" are coins more often than not.
_SCALES = {word: Fraction(size) for word, size in _MULTIPLES.items()}
_SCALES |= {f"{word}s": Fraction(1, n) for word, n in _PARTS.items() if word != "quarter"}
SCALE = "|".join(sorted(_SCALES, key=len, reverse=True))
# These go into verbose patterns, so their spaces are escaped.
PART = r"(?:half|halve|quarter|third|(?:four|fif|six|seven|eigh|nin|ten|hundred|thousand)th)s?\b"
_DIGIT = "|".join(ONES[:10])
_BELOW_100 = (
    rf"(?:(?:{'|'.join(TENS)})(?:[ -](?:{_DIGIT})|-(?:{'|'.join(list(_RANKS)[:9])}))?"
    rf"|{'|'.join(ONES)})\b"
)
SPELLED = (
    rf"(?:{_BELOW_100}|a(?=\ (?:hundred|thousand|[mb]illion)\b))"
    r"(?:[ -](?:hundred|thousand|[mb]illion(?=,?\ ))\b"
    rf"(?:(?:(?<!hundred),)?[ -](?:and\ )?{_BELOW_100}|(?<!illion))){{0,8}}"
    rf"(?:[ -](?:half|thirds?|fourths?|fifths?)\b|-{PART}|\ quarters?(?=\ of\b))?"
)
FRACTIONAL = (
    rf"\ and\ (?:an?|{_DIGIT})[ -]{PART}"
    rf"|\ point(?:\ (?:oh|\d{{1,20}}|{_BELOW_100})\b){{1,12}}"
)
"""What words add to a whole number: "and a half", or "point five"."""
BEYOND = "more|less|fewer|greater|larger|bigger|smaller|higher|lower"
DIGITS = r"(?:(?!0,)\d{1,3}(?:,\d{3})++(?!\d)|\d++)(?:\.\d++)?|\.\d++"
_QUANTITY = re.compile(
    rf"""(?P<sign>[-+]|negative|minus)?\ ?(?P<money>\\\$|[€£¥₹]|Rs\b\.?)?\ ?(?P<inner_sign>-)?\ ?
    (?: (?:(?P<whole>\d+)\ ?)?\\frac\ ?\{{\ ?(?P<top>-?\d+)\ ?\}}\ ?\{{\ ?(?P<bottom>-?\d+)\ ?\}}
      | (?:(?P<whole2>\d+)\ (?:and\ )?)?(?P<top2>\d+)\ ?/\ ?(?P<bottom2>\d+)
      | (?P<before>\d*\.\d*)\\(?:overline|bar|dot)\ ?\{{(?P<cycle>\d+)\}}
      | (?P<digits>\d{{1,3}}(?:\ \d{{3}})++(?!\d)(?:\.\d+)?|{DIGITS})(?P<dots>\.\.\.|\\l?dots)?
        (?:e(?P<power>[-+]?\d{{1,3}})
         |\ ?\\(?:times|cdot)\ ?10\^\{{\ ?(?P<power2>[-+]?\d{{1,3}})\ ?\}})?
      | (?P<spelled>{SPELLED})
    )
    (?P<fractional>{FRACTIONAL})?
    (?:\ ?(?:\^\{{?\ ?)?(?:st|nd|rd|th)\b(?:\ ?\}})?)?
    (?:(?:\ |(?![a-z]))(?P<scale>{SCALE})s?(?![a-z]))?
    (?P<percent>\ ?(?:\\%|per\ ?cent\b))?
    (?P<unit>.*)""",
    re.VERBOSE | re.IGNORECASE,
)
_LABEL = re.compile(r"(?:[^\W\d_]|[ ./'¢€£()]|\\\$|\^\{-?\d\}|\^\\circ|(?<=\w)-(?=\w\w))+")
_CHANGES_THE_VALUE = re.compile(
    r"^(?:or|and|to|plus|minus|over|factorial|squared|cubed|choose|root|[ap]\.?m)\b"
    r"|\b(?:or|not|least|most|half|maybe|(?:than|times|by) [b-z])\b",
    re.IGNORECASE,
)
_APPROXIMATELY = re.compile(
    r"^(?:the|about|approximately|roughly|around|exactly|only|\\approx|=) ?"
)


@dataclass(frozen=True, slots=True)
class Quantity:
    value: Fraction
    step: Fraction | None = None
    """The worth of the last digit, if it is written as a decimal and so may have been rounded."""
    unit: str = ""
    percent: bool = False
    scale: Fraction = Fraction(1)
    """The worth of a last word such as `million` or `tenths`. It is part of `value` already."""
    maybe_variable: bool = False
    """Whether the unit could as well be a variable, as in `5m`."""

    def times(self, factor: Fraction) -> "Quantity":
        return replace(self, value=self.value * factor, step=self.step and self.step * factor)


def read_quantity(answer: str) -> Quantity | None:
    """Read a normalised answer that is one number, perhaps with a unit or a label."""
    text = _APPROXIMATELY.sub("", without_text_commands(answer))
    if rank := _RANKS.get(text.lower()):
        return Quantity(Fraction(rank))
    match = _QUANTITY.fullmatch(text)
    if match is None:
        return None
    unit = match["unit"].strip().replace("\\$", "$")
    glued = not match["unit"].startswith(" ")
    if " " in unit and (compound := _compound(text, match.start("unit"))):
        return compound
    if unit and not _is_label(match["unit"].strip(), glued, r"\text" in answer):
        return None
    try:
        value, step = _value(match)
    except ZeroDivisionError:
        return None
    if match["fractional"]:
        value += _fractional(match["fractional"].casefold())
    if (match["sign"] not in (None, "+")) != bool(match["inner_sign"]):
        value = -value
    scale = _SCALES[match["scale"].casefold()] if match["scale"] else Fraction(1)
    unit = (match["money"] or unit).lstrip("\\")
    variable = glued and len(unit) == 1 and unit.lower() != unit.upper()
    return Quantity(value, step, unit, bool(match["percent"]), scale, variable).times(scale)


def same_quantity(gold: Quantity, answer: Quantity) -> bool | None:
    if gold.unit and answer.unit and gold.unit != answer.unit:
        wanted, given = leading_unit(gold.unit), leading_unit(answer.unit)
        if wanted and given and wanted.kind == given.kind:
            return same_value(gold, answer.times(given.size / wanted.size))
        if not share_a_word(gold.unit, answer.unit) or (wanted and given):
            return None if _same_amount(gold, answer) is not False else False
    same = _same_amount(gold, answer)
    if bool(gold.unit) == bool(answer.unit):
        return same
    if gold.maybe_variable or answer.maybe_variable:
        return None if same is not False else False
    # Without the question, nobody can tell whether a bare 0.75 meant `75 cents`.
    money, bare = (gold, answer) if gold.unit else (answer, gold)
    in_cents = money.unit in ("cent", "cents", "¢") and money.value == 100 * bare.value != 0
    in_dollars = money.unit == "$" and 0 < money.value == bare.value / 100 < 1
    return None if in_cents or in_dollars else same


def same_value(gold: Quantity, answer: Quantity) -> bool | None:
    """Exact equality, or None where one side may be the other rounded."""
    if gold.value == answer.value:
        return True
    for short, long in ((gold, answer), (answer, gold)):
        gap = abs(short.value - long.value)
        if _is_float_noise(long, short.value):
            return True
        if short.step is None:
            whole = short is answer and short.value.denominator == 1 and abs(short.value) >= 100
            if whole and 2 * gap < 1:
                return None
            continue
        if long.step is not None and long.step >= short.step:
            continue
        digits = abs(short.value) / short.step
        endless = long.step is None and not _terminates(long.value)
        if 2 * gap <= short.step and digits >= 10:
            # A gold is often a rounded value. An answer that rounds needs many more digits.
            enough = 100 if short is gold and short.step <= Fraction(1, 100) else 100_000
            return True if endless and digits >= enough else None
        if endless and gap < short.step and digits >= 10 and abs(short.value) < abs(long.value):
            return None
    return False


def any_of(*outcomes: bool | None) -> bool | None:
    """Three-valued `or`."""
    return True if True in outcomes else None if None in outcomes else False


def _same_amount(gold: Quantity, answer: Quantity) -> bool | None:
    same = same_value(gold, answer)
    if gold.percent != answer.percent:
        hundredth = Fraction(1, 100)
        if gold.percent:
            return any_of(same, same_value(gold.times(hundredth), answer))
        # A gold of 25 is often a percentage without its sign. A gold of 0.25 seldom is.
        bare = None if same and 0 < abs(gold.value) < 1 else same
        return any_of(bare, same_value(gold, answer.times(hundredth)))
    if 1 in (gold.scale, answer.scale) and gold.value / gold.scale == answer.value / answer.scale:
        return same or None  # The question may have asked for the amount in millions.
    return same


def _compound(text: str, unit_at: int) -> Quantity | None:
    """`2 hours 30 minutes` or `2 hours and a half`, in the first unit."""
    parts = re.fullmatch(r"((?! and ) ?[a-zA-Z]*|)\.?,?( and)? (.{1,60})", text[unit_at:])
    if parts is None:
        return None
    number, unit, rest = text[:unit_at], parts[1], parts[3]
    if unit and parts[2] and re.fullmatch(rf"an? {PART}", rest):
        return read_quantity(f"{number} and {rest}{unit}")
    large = known_unit(unit.strip() or number[1:2])  # The second character of `\$3`.
    if large is None:
        return None
    first, second = read_quantity(number + unit), read_quantity(rest)
    small = leading_unit(second.unit) if second else None
    if not (first and second and small) or large.kind != small.kind:
        return None
    ratio = small.size / large.size
    if ratio >= 1 or not 0 <= second.value * ratio < 1 or first.value.denominator > 1:
        return None  # "2 hours, 120 minutes" says one thing twice.
    value = first.value + second.value * ratio * (-1 if first.value < 0 else 1)
    return replace(first, value=value, scale=ratio * second.scale, maybe_variable=False)


def _is_label(unit: str, glued: bool, marked_as_text: bool) -> bool:
    if not _LABEL.fullmatch(unit) or _CHANGES_THE_VALUE.search(unit):
        return False
    if marked_as_text or known_unit(unit) or not unit.isascii():
        return True
    word = re.search(r"[a-zA-Z]{4}|\b[b-z][aeiouy][b-w]\b|\b[aeiou][g-w][a-z]\b", unit)
    return not glued and (word is not None or unit in ("N", "J", "W", "V", "Hz", "Pa", "kW", "kJ"))


def _value(match: re.Match[str]) -> tuple[Fraction, Fraction | None]:
    if top := match["top"] or match["top2"]:
        whole = match["whole"] or match["whole2"] or 0
        return int(whole) + Fraction(int(top), int(match["bottom"] or match["bottom2"])), None
    if cycle := match["cycle"]:
        shift = 10 ** len(match["before"].partition(".")[2])
        repeating = Fraction(int(cycle), (10 ** len(cycle) - 1) * shift)
        return Fraction(f"0{match['before']}0") + repeating, None
    if match["spelled"]:
        return _spelled(match["spelled"].casefold()), None
    digits = match["digits"].replace(",", "").replace(" ", "")
    power = Fraction(10) ** int(match["power"] or match["power2"] or 0)
    decimals = digits.partition(".")[2]
    # Files store whole numbers as 12.0, which says nothing of rounding.
    return Fraction(digits) * power, power / 10 ** len(decimals) if decimals.strip("0") else None


def _spelled(text: str) -> Fraction:
    total = group = 0
    for word in re.findall(r"\w+", text):
        if word in _RANKS and group % 10 == 0 and group % 100 >= 20:
            group += _RANKS[word]  # "twenty-fifth"
        elif part := _PARTS.get(word.removesuffix("s")):
            return Fraction(total + group, part)
        elif word == "hundred":
            group *= 100
        elif word in SCALES:
            total, group = total + SCALES[word] * group, 0
        else:
            group += 1 if word in ("a", "an") else SMALL.get(word, 0)
    return Fraction(total + group)


def _fractional(text: str) -> Fraction:
    if text.startswith(" and "):
        return _spelled(text)
    words = re.findall(rf"\d+|oh|{_BELOW_100}", text)
    return Fraction("0." + "".join(w if w.isdigit() else str(_spelled(w)) for w in words))


def _terminates(value: Fraction) -> bool:
    return pow(10, value.denominator.bit_length(), value.denominator) == 0


def _is_float_noise(long: Quantity, value: Fraction) -> bool:
    """Whether `long` is how a program prints a float that stands for this exact value."""
    digits = len(str(abs(long.value) // long.step)) if long.step else 0
    if not 15 <= digits <= 60 or not all(1e-300 < abs(v) < 1e15 for v in (long.value, value)):
        return False
    stored = float(long.value)
    if long.value not in (Fraction(repr(stored)), Fraction(f"{stored:.{digits}g}")):
        return False
    if abs(value.numerator) < 10**7 and struct.unpack("f", struct.pack("f", value)) == (stored,):
        return True  # It was a 32-bit float.
    close = abs(long.value - value) < abs(value) / 10**14
    return close and (not _terminates(value) or (digits > 15 and abs(value.numerator) < 10**13))
