"""An answer as a form with numbers in it, so that other answers can be written just like it."""

import functools
import re
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from math import gcd, isqrt

_GROUPED = re.compile(r"(\D*)(\d{1,3}(?:(?:,|,\\! ?|\{,\})\d{3})+)(\.\d+)?([^\d)\]]*)")
_UNBRACED = re.compile(r"\\[dt]?frac ?(\d|\{[^{}]*\}) ?(\d)|\\[dt]?frac ?(\d)(?=\{)|\\sqrt ?(\d)")
# A subscript, a root's index, a word and a unit's power are part of the form.
_NUMBER = re.compile(
    r"_\{[^{}]*\}|_\d|\\sqrt\[\d+\]|\\(?:text|mbox|mathrm)\{[^{}\d]*\}(?:\^\{?\d\}?)?"
    r"|(?P<number>(?<=\^)\d|\d*\.\d+|\d+)"
)
_FRACTION = re.compile(r"(?:\\frac\{|(?<![\d.]))(\d+)[^{}\d/]*(?:\{\d+\})?(?:\}\{|/)(\d+)(?![\d.])")
_VALUE = re.compile(r"[^\d-]*?(-?)(?:\\frac\{(\d+)\}\{(\d+)\}|(\d+)/(\d+)|(\d*\.?\d+))\D*")
_INTERVAL = re.compile(r"[(\[]([^,()\[\]]+),([^,()\[\]]+)[)\]]")
_IDLE_ONE = re.compile(r"(?<![\d.])[01] ?(?:[a-zA-Z(]|\\(?:sqrt|pi))|\^\{?[01](?!\d)|\\frac\{0\}")
_LONGEST_NUMBER = 100


@dataclass(frozen=True)
class Form:
    """`\\frac{3}{4}` is the numbers 3 and 4 between the texts `\\frac{`, `}{` and `}`."""

    texts: tuple[str, ...]
    numbers: tuple[str, ...]

    def __str__(self) -> str:
        pairs = zip(self.texts, (*self.numbers, ""), strict=True)
        return "".join(chain.from_iterable(pairs))

    def with_number(self, index: int, number: str) -> "Form":
        if len(number) > 1 and self.texts[index].endswith("^"):
            return self
        return Form(self.texts, (*self.numbers[:index], number, *self.numbers[index + 1 :]))

    @functools.cached_property
    def value(self) -> Fraction | None:
        """What it comes to, if it is one number or one fraction, whatever its unit."""
        return _value(str(self))

    @functools.cached_property
    def oddities(self) -> frozenset[str]:
        """What nobody would write in a final answer, such as 2/4 or the root of 8."""
        text = str(self)
        fractions = [(int(top), int(bottom)) for top, bottom in _FRACTION.findall(text)]
        base = re.fullmatch(r"(\d+)_\{?(\d)\}?", text)
        ends = [(_value(low), _value(high)) for low, high in _INTERVAL.findall(text)]
        found = {
            "unreduced": any(gcd(top, bottom) > 1 or bottom < 2 for top, bottom in fractions),
            "improper": bool(re.search(r"\d ?\\frac", text)) and any(a >= b for a, b in fractions),
            "square": any(_has_square(int(n)) for n in re.findall(r"\\sqrt\{(\d{1,9})\}", text)),
            "idle one": bool(_IDLE_ONE.search(text)),
            "beyond base": bool(base and max(base[1]) >= base[2]),
            "empty": any(
                low is not None and high is not None and low >= high for low, high in ends
            ),
            "no such minute": any(
                int(minutes) > 59 for minutes in re.findall(r"\d:(\d\d)\b", text)
            ),
        }
        return frozenset(name for name, present in found.items() if present)


@functools.lru_cache(maxsize=4096)
def form_of(answer: str) -> Form:
    """Spellings that vary from writer to writer, like `\\dfrac12` and `1,000`, become one."""
    text = " ".join(answer.split())
    if text.startswith("$") and text.endswith("$"):
        text = text.strip("$ ")
    if grouped := _GROUPED.fullmatch(text):
        digits = re.sub(r"\D", "", grouped[2])
        text = f"{grouped[1]}{digits}{grouped[3] or ''}{grouped[4]}"
    text = re.sub(r"\\(?:left|right)(?![a-z])", "", _UNBRACED.sub(_braced, text))
    text = re.sub(r"\\[dt]frac", r"\\frac", text)
    texts, numbers, end = [], [], 0
    for match in _NUMBER.finditer(text):
        if match["number"] and len(match["number"]) <= _LONGEST_NUMBER:
            texts.append(text[end : match.start()])
            numbers.append(match["number"])
            end = match.end()
    return Form((*texts, text[end:]), tuple(numbers))


def _braced(match: re.Match[str]) -> str:
    if match[4]:
        return rf"\sqrt{{{match[4]}}}"
    if match[3]:
        return rf"\frac{{{match[3]}}}"
    return rf"\frac{{{match[1].strip('{}')}}}{{{match[2]}}}"


def _value(text: str) -> Fraction | None:
    if len(text) > _LONGEST_NUMBER or not (match := _VALUE.fullmatch(text)):
        return None
    sign, top, bottom = match[1], match[2] or match[4] or match[6], match[3] or match[5] or "1"
    return Fraction(sign + top) / int(bottom) if int(bottom) else None


def _has_square(number: int) -> bool:
    return number < 2 or any(number % (root * root) == 0 for root in range(2, isqrt(number) + 1))
