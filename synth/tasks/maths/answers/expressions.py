"""Compare two expressions by value. This module loads SymPy, so only workers import it.

math-verify's parser reads them. Its own test of equality rounds to six places, so it is asked
only about what cannot be evaluated.
"""

import random
import re
from fractions import Fraction
from functools import lru_cache
from itertools import permutations
from typing import Any

import math_verify
import sympy
from latex2sympy2_extended.latex2sympy2 import ConversionConfig, latex2sympy

from corrigo.synth.tasks.maths.answers.exact import Open, same_spelled
from corrigo.synth.tasks.maths.answers.quantities import Quantity, any_of, read_quantity, same_value
from corrigo.synth.tasks.maths.units import known_unit

Expression = Any


class Unreadable(Exception):
    """An answer cannot be read as mathematics, or is too large to evaluate."""


_CONVERSION = ConversionConfig(lowercase_symbols=False)
_FRACTION = r"\\frac ?\{ ?(\d+) ?\} ?\{ ?(\d+) ?\}"
_STAND_INS = {name: f" Q_{{{90 + n}}}" for n, name in enumerate(("d", "T", "I", r"\gamma"))}
_MENDS = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\\$", ""),
        (
            r"(\\(?:sin|cos|tan|cot|sec|csc)(?:\^\{\d\})?) ?\(? ?([\d.]+)\^\\circ(?: ?\)(?<=\)))?",
            lambda m: (
                rf"{m[1]}(\frac{{{m[2]}\pi}}{{180}})" + ")" * (m[0].count(")") - m[0].count("("))
            ),
        ),
        (rf"(?<![\d.^_])(\d+) ?{_FRACTION}", r"(\1+\\frac{\2}{\3})"),
        # Decimals become fractions, so that nothing is rounded to binary.
        (
            r"(?<![\d.])(\d*)\.(\d+)",
            lambda m: rf"(\frac{{{int(m[1] + m[2])}}}{{1{'0' * len(m[2])}}})",
        ),
        (r"\\%", r"\\cdot\\frac{1}{100}"),
        # The parser takes any two numbers side by side for a mixed number: 2(3) becomes 5.
        (r"(?<=[\d)!]) ?(?=\(|\\frac|\\binom)|(?<=\)) ?(?=\d)", r"\\cdot "),
        (r"(\\frac\{[^{}]*\}\{[^{}]*\}|\\sqrt\{\d+\}) ?(?=\(|\\frac|\d)", r"\1\\cdot "),
        # It also gives some letters meanings of their own: a differential, a transpose.
        (r"\\[a-zA-Z]+|_\{[^{}]*\}|[dTI](?!_)", lambda m: _STAND_INS.get(m[0], m[0])),
    )
)
_WORDS = re.compile(
    r"\\text|[a-zA-Z]{5}|[a-zA-Z]{3} [a-zA-Z]{3}|[b-df-hj-np-tv-z][aeiou][a-z]"
    r"|\b(?:the|and|all|is|of|to|in|or|if)\b|!!|\d \d|\.\."
)
_COMMAND = re.compile(r"\\(?!text)[a-zA-Z]+")
_UNIT = re.compile(
    r"(.+?) ?(\^\\circ|\\text ?\{([^{}]*)\}(\^\{\d\})?| [a-z]{2,}(?: [a-z]{4,})?(\^\{\d\})?)"
)
_LARGEST_EXPONENT = 10**6
_LARGEST_FACTORIAL = 10**5


@lru_cache(maxsize=1024)
def read_expression(text: str) -> Expression:
    if "dots" in text or _WORDS.search(_COMMAND.sub("#", text)):
        raise Unreadable
    for pattern, replacement in _MENDS:
        text = pattern.sub(replacement, text)
    try:
        parsed = latex2sympy(text, normalization_config=None, conversion_config=_CONVERSION)
    except MemoryError:
        raise
    except Exception:  # The parser raises nothing narrower.
        raise Unreadable from None
    if not isinstance(parsed, sympy.Expr):
        raise Unreadable
    _refuse_explosive(parsed)
    # `f(x+1)` with a one-letter name is a product unless the answer defines `f`.
    parsed = parsed.replace(
        lambda node: isinstance(node, sympy.core.function.AppliedUndef) and len(node.args) == 1,
        lambda node: sympy.Symbol(node.name) * node.args[0],
    )
    if not parsed.has(sympy.Sum, sympy.Product):
        parsed = parsed.xreplace({sympy.Symbol("i"): sympy.I})
    # An odd root of a negative number is meant as the real one.
    return parsed.replace(_is_odd_root_of_negative, lambda node: -((-node.base) ** node.exp)).doit()


def same_expression(gold: str, answer: str) -> bool | None:
    """Compare two normalised answers that are each one value."""
    same = same_spelled(gold, answer)
    if same is not Open.NEEDS_ALGEBRA:
        return same
    try:
        (first, gold_unit), (second, answer_unit) = _measured(gold), _measured(answer)
    except Unreadable:
        return None
    units = known_unit(gold_unit), known_unit(answer_unit)
    if units[0] and units[1]:
        if units[0].kind == units[1].kind:
            second *= sympy.Rational(units[1].size / units[0].size)
        elif known_unit("deg") not in units:
            return None
    same = same_value_of(first, second)
    if same:
        return True
    if (units[0] == known_unit("deg")) != (units[1] == known_unit("deg")):
        radians = sympy.pi / 180 if units[0] == known_unit("deg") else 180 / sympy.pi
        same = any_of(same, same_value_of(first * radians, second))
    if same is False and first.is_number and second.is_number:
        return _same_when_rounded(_as_quantity(gold, first), _as_quantity(answer, second))
    return same


def same_value_of(gold: Expression, answer: Expression) -> bool | None:
    if gold == answer:
        return True
    same = _agree(gold, answer)
    if same is None:
        return math_verify.verify(gold, answer, 100, 100, timeout_seconds=None) or None
    # `n\pi` against `k\pi`: only the question tells whether the letter matters.
    wanted = sorted(gold.free_symbols - answer.free_symbols, key=str)
    given = sorted(answer.free_symbols - gold.free_symbols, key=str)
    if not same and 0 < len(wanted) == len(given) <= 3:
        renamings = (dict(zip(given, order, strict=True)) for order in permutations(wanted))
        if any(_agree(gold, answer.xreplace(renaming)) for renaming in renamings):
            return None
    constant = {sympy.Symbol("C")} & (gold.free_symbols ^ answer.free_symbols)
    if not same and constant and _agree(*(e.subs(*constant, 0) for e in (gold, answer))):
        return None
    return same


def _agree(gold: Expression, answer: Expression) -> bool | None:
    """Evaluate both at fixed points: fractions, whole numbers, and some below zero."""
    symbols = sorted(gold.free_symbols | answer.free_symbols, key=str)
    if not symbols:
        if gold.is_infinite or answer.is_infinite:
            return None if sympy.zoo in (gold, answer) else gold == answer
        return _is_zero(gold - answer)
    draw = random.Random(0)
    real_only = not (gold.has(sympy.I) or answer.has(sympy.I))
    outcomes: dict[str, set[bool | None]] = {}
    for kind, low, high, denominator in (
        ("fractions", 5, 96, 97),
        ("fractions", 102, 900, 101),
        ("whole", 2, 14, 1),
        ("negative", -400, 100, 103),
    ):
        for _ in range(4):
            point = {s: sympy.Rational(draw.randint(low, high), denominator) for s in symbols}
            first, second = gold.xreplace(point).doit(), answer.xreplace(point).doit()
            if not real_only or all(value.evalf(15).is_real for value in (first, second)):
                outcomes.setdefault(kind, set()).add(_is_zero(first - second))
    failed = {kind for kind, results in outcomes.items() if False in results}
    if not failed:
        return True if any(True in results for results in outcomes.values()) else None
    # The question may have said that the variables are positive, or whole.
    if failed == {"negative"} and "fractions" in outcomes:
        return False if gold.has(sympy.Abs) else None
    stepped = (sympy.floor, sympy.ceiling, sympy.sin, sympy.cos)
    if outcomes.get("whole") == {True} and (gold.has(*stepped) or answer.has(*stepped)):
        return None
    return False


def _is_zero(difference: Expression) -> bool | None:
    """A true difference, however tiny, keeps its digits at a higher precision. Noise does not."""
    if difference.is_Rational:
        return bool(difference == 0)
    coarse, fine = difference.evalf(30, maxn=300), difference.evalf(90, maxn=600)
    if not all(part.is_Number and part.is_finite for part in fine.as_real_imag()):
        return None
    return bool(fine == 0 or abs(coarse - fine) * 10**10 > abs(fine))


def _measured(text: str) -> tuple[Expression, str]:
    """An answer's value and its unit."""
    quantity = read_quantity(text)
    if quantity and not quantity.percent and len(quantity.unit) != 1:
        return sympy.Rational(quantity.value), quantity.unit
    match = _UNIT.fullmatch(text)
    if match and not re.search(r"\\(?:sin|cos|tan|cot|sec|csc).*\\circ", text):
        unit = match[2].strip() if match[3] is None else match[3].strip() + (match[4] or "")
        label = match[3] is not None or re.search("[a-z]{5}", unit)
        if known_unit(unit) or (label and read_quantity(rf"1 \text{{{unit}}}")):
            return read_expression(match[1]), unit
    return read_expression(text), ""


def _as_quantity(text: str, value: Expression) -> Quantity | None:
    if quantity := read_quantity(text):
        return quantity
    if value.is_Rational:
        return Quantity(Fraction(value.p, value.q))
    close = value.evalf(60)
    if not close.is_Float or not 1e-300 < abs(close) < 1e300:
        return None
    # The small addition keeps an irrational value from passing for a decimal that ends.
    return Quantity(Fraction(str(close)) * (1 + Fraction(1, 3**120)))


def _same_when_rounded(gold: Quantity | None, answer: Quantity | None) -> bool | None:
    if gold is None or answer is None:
        return False
    if gold.percent != answer.percent and gold.value == answer.value:
        return True
    return same_value(gold, answer) if gold.step or answer.step else False


def _is_odd_root_of_negative(node: Expression) -> bool:
    odd_root = node.is_Pow and node.exp.is_Rational and node.exp.p == 1 and node.exp.q % 2 == 1
    return bool(odd_root and node.exp != 1 and node.base.is_negative)


def _refuse_explosive(expression: Expression) -> None:
    """Spare the worker a tower of powers. Inner parts come first, so each size is safe to take."""
    for node in sympy.postorder_traversal(expression):
        if node.is_Pow and node.base not in (1, -1):
            size, limit = node.exp, _LARGEST_EXPONENT
        elif isinstance(node, sympy.factorial | sympy.gamma | sympy.binomial):
            size, limit = node.args[-1], _LARGEST_FACTORIAL
        else:
            continue
        if size.is_number and (value := abs(size.evalf(5))).is_Float and value > limit:
            raise Unreadable
