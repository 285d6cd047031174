"""Numbers as people write them: in digits, in words and as fractions."""

import re
import unicodedata
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

# Longer runs of digits are left unread: they are a model's babble, and slow to convert.
DIGITS = (
    r"(?:\d{1,3}(?:(?:,|\{,\}|,\\!|\\,)\d{3}(?!\d)){1,12}(?:\.\d{1,40})?"
    r"|\d{1,60}(?:\.\d{1,40})?|(?<![\w.])\.\d{1,40})(?!\d)"
)
VULGAR = "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"

_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_PART_NAMES = "third fourth fifth sixth seventh eighth ninth tenth"
_SMALL = {word: n for n, word in enumerate(_ONES.split())}
_SMALL |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_PARTS = {word: n for n, word in enumerate(_PART_NAMES.split(), 3)} | {"quarter": 4, "half": 2}
_MULTIPLES = {"twice": 2, "double": 2, "thrice": 3, "triple": 3, "quadruple": 4}
_FIRST_WORDS = {*_SMALL, *_SCALES, *_MULTIPLES, "half", "a"}

_BELOW_100 = (
    f"(?:(?:{'|'.join(_TENS.split())})(?:[- ](?:{'|'.join(_ONES.split()[1:10])}))?"
    f"|{'|'.join(_ONES.split())})\\b"
)
_SCALE = f"(?:{'|'.join(_SCALES)})\\b"
_IN_WORDS = re.compile(
    rf"""
      (?P<count>a|{_BELOW_100}) [- ] (?P<part>{"|".join(_PARTS)}) (?:(?<!quarter)s|s(?=\ of))? \b
    | (?P<whole>(?:{_BELOW_100}|{_SCALE})
        (?:\ {_SCALE}(?:(?<!dozen)\ (?:and\ )?{_BELOW_100})?)*) (?P<and_a_half>\ and\ a\ half)?
    | (?P<multiple>{"|".join(_MULTIPLES)})[sd]?\b
    | half\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
_INITIALS = "|".join(sorted({word[:3] for word in _FIRST_WORDS - {"a"}} | {"a[- ][tfsenqh]"}))
_NUMBER = re.compile(
    rf"""(?=[\d.{VULGAR}]|\b[a-z])(?:
      (?<!\d)(?P<digits>{DIGITS}) (?:\ ?(?P<part>[{VULGAR}]) | \ (?P<scale>{_SCALE}))?
    | (?P<vulgar>[{VULGAR}])
    | \b(?P<word>{_INITIALS.replace(" ", "~")}))
    """.replace("~", r"\ "),
    re.VERBOSE | re.IGNORECASE,
)
_SEPARATORS = str.maketrans("", "", ",{}\\!")


class Number(NamedTuple):
    value: Fraction
    start: int
    end: int


def numbers(text: str) -> list[Number]:
    """Each number in digits or words, without its sign. `3/4` is two numbers; `¾` is one."""
    found: list[Number] = []
    for match in _NUMBER.finditer(text):
        start, end = match.span()
        if match.lastgroup == "digits":
            value = parse_digits(match[0])
        elif match["digits"]:
            value = parse_digits(match["digits"])
            if match["part"]:
                value += parse_vulgar(match["part"])
            else:
                value *= _SCALES.get(match["scale"].lower(), 1)
        elif match["vulgar"]:
            value = parse_vulgar(match[0])
        elif (not found or start >= found[-1].end) and (words := _IN_WORDS.match(text, start)):
            if not words[0].isascii():
                continue
            value, end = _parse_words(words), words.end()
        else:
            continue
        found.append(Number(value, start, end))
    return found


@lru_cache(maxsize=8192)
def parse_digits(digits: str) -> Fraction:
    return Fraction(digits.translate(_SEPARATORS))


def parse_vulgar(character: str) -> Fraction:
    return Fraction(unicodedata.numeric(character)).limit_denominator(10)


def show(value: Fraction, *, as_fraction: bool = False) -> str:
    """The value exactly: as an integer, a decimal of up to six places, or else a fraction."""
    if value.denominator == 1 or as_fraction or 10**6 % value.denominator:
        return str(value)
    whole, part = divmod(int(abs(value) * 10**6), 10**6)
    return f"{'-' if value < 0 else ''}{whole}.{part:06d}".rstrip("0")


def _parse_words(match: re.Match[str]) -> Fraction:
    if match["part"]:
        return Fraction(_whole(match["count"]), _PARTS[match["part"].lower()])
    if match["whole"]:
        return _whole(match["whole"]) + Fraction(1 if match["and_a_half"] else 0, 2)
    if match["multiple"]:
        return Fraction(_MULTIPLES[match["multiple"].lower()])
    return Fraction(1, 2)


def _whole(words: str) -> int:
    total = group = 0
    for word in words.lower().replace("-", " ").split():
        if word not in _SCALES:
            group += 1 if word == "a" else _SMALL.get(word, 0)
        elif _SCALES[word] < 1000:
            group = (group or 1) * _SCALES[word]
        else:
            total, group = total + (group or 1) * _SCALES[word], 0
    return total + group
