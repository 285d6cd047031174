"""Numbers as people write them: in digits, in words and as fractions."""

import re
import string
import unicodedata
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

ONES = (
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
)  # fmt: skip
TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
SMALL = {word: n for n, word in enumerate(ONES)} | {word: 10 * n for n, word in enumerate(TENS, 2)}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
# Longer runs of digits are left unread: they are a model's babble, and slow to convert.
_MAX_LENGTH = 100
_THOUSANDS = r"(?:,|\{,\}|,\\!|\\,)\d{3}(?!\d)"
DIGITS = (
    rf"(?:\d{{1,3}}(?:{_THOUSANDS}){{1,12}}(?:\.\d{{1,40}})?"
    r"|\d{1,60}(?:\.\d{1,40})?|(?<![\w.])\.\d{1,40})(?!\d)"
)
VULGAR = "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"

_PART_NAMES = "third fourth fifth sixth seventh eighth ninth tenth"
_PARTS = {word: n for n, word in enumerate(_PART_NAMES.split(), 3)} | {"quarter": 4, "half": 2}
_MULTIPLES = {"twice": 2, "double": 2, "thrice": 3, "triple": 3, "quadruple": 4}
_FIRST_WORDS = {*SMALL, *SCALES, *_MULTIPLES, "half", *(f"a {part}" for part in _PARTS)}

_BELOW_100 = f"(?:(?:{'|'.join(TENS)})(?:[- ](?:{'|'.join(ONES[1:10])}))?|{'|'.join(ONES)})\\b"
_SCALE = f"(?:{'|'.join(SCALES)})\\b"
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
# Both scans open with a fixed set of characters, which lets `re` skip through the text.
_IN_DIGITS = re.compile(
    rf"""[\d{VULGAR}] (?:(?<=\d)
        (?:(?<!\d\d)\d{{0,2}}(?:{_THOUSANDS}){{1,12}} | \d*) (?:\.\d+)?
        (?P<more>\ ?(?P<part>[{VULGAR}]) | \ (?P<scale>{_SCALE}))?)?""",
    re.VERBOSE,
)
_WORD_START = re.compile(f" (?=(?:{'|'.join(sorted(_FIRST_WORDS))}))")
_PLAIN = str.maketrans(
    string.ascii_uppercase + string.punctuation + "\n\t",
    string.ascii_lowercase + " " * (len(string.punctuation) + 2),
)
_BEFORE_POINT = " \n$£€([{=+-*/×<>"
_SEPARATORS = str.maketrans("", "", ",{}\\!")


class Number(NamedTuple):
    value: Fraction
    start: int
    end: int


def numbers(text: str) -> list[Number]:
    """Each number in digits or words, without its sign. `3/4` is two numbers; `¾` is one."""
    found = []
    for match in _IN_DIGITS.finditer(text):
        start, end = match.span()
        if text[start] in VULGAR:
            found.append(Number(parse_vulgar(text[start]), start, end))
        elif end - start <= _MAX_LENGTH:
            point = text[start - 1 : start] == "." and match[0].isdigit()
            if point and text[start - 2 : start - 1] in _BEFORE_POINT:
                start -= 1
            found.append(Number(_parse_figure(text, match, start), start, end))
    in_digits, end = len(found), 0
    for match in _WORD_START.finditer(f" {text.translate(_PLAIN)}"):
        start = match.start()
        if start >= end and (words := _IN_WORDS.match(text, start)) and words[0].isascii():
            end = words.end()
            if not (words[0] in SCALES and text[start - 2 : start - 1].isdigit()):
                found.append(Number(_parse_words(words), start, end))
    return found if len(found) == in_digits else sorted(found, key=lambda number: number.start)


def _parse_figure(text: str, match: re.Match[str], start: int) -> Fraction:
    if not match["more"]:
        return parse_digits(text[start : match.end()])
    value = parse_digits(text[start : match.start("more")])
    return value + parse_vulgar(match["part"]) if match["part"] else value * SCALES[match["scale"]]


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
        if word not in SCALES:
            group += 1 if word == "a" else SMALL.get(word, 0)
        elif SCALES[word] < 1000:
            group = (group or 1) * SCALES[word]
        else:
            total, group = total + (group or 1) * SCALES[word], 0
    return total + group
