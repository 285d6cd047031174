"""Compare answers by their shape: lists, tuples, matrices, equations, ratios and regions.

Every function gives True, False, or None where it cannot tell.
"""

import re
from collections.abc import Iterable

import sympy

from corrigo.synth.tasks.maths.answers.exact import (
    Open,
    letter_and_value,
    option_letters,
    same_spelled,
)
from corrigo.synth.tasks.maths.answers.expressions import (
    Unreadable,
    read_expression,
    same_expression,
    same_value_of,
)
from corrigo.synth.tasks.maths.answers.locales import regrouped
from corrigo.synth.tasks.maths.answers.notation import (
    inside,
    normalise,
    split_outside_brackets,
    without_text_commands,
)
from corrigo.synth.tasks.maths.answers.quantities import BEYOND, any_of, read_quantity
from corrigo.synth.tasks.maths.answers.regions import INEQUALITY, is_region, same_region

_LIST = re.compile(rf"[,;] ?(?:and\b|or\b)?|\b(?:and|or)\b(?! (?:{BEYOND}|equal|minus)\b)")
_COMMA = re.compile("[,;]")
_EQUALS = re.compile(r"(?<![<>!])=")
_APPROX = re.compile(r"\\approx")
_COLON = re.compile(":")
_THOUSANDS = re.compile(r"(?<![\d,.])\d{1,3}(?:,\d{3})+(?!\d)")
_SYMBOL = r"\\?[a-zA-Z]+(?:_\{[^{}]*\})?'*"
_NAME = re.compile(
    rf"(?:\\(?:angle|triangle) ?)?(?!\\(?:sin|cos|tan|ln|log|sqrt))"
    r"(\\[a-zA-Z]+|[a-zA-Z]|[A-Z]{2,3})"
    rf"(_\{{[^{{}}]*\}})?('*|\^\{{-1\}}) ?(?:\( ?({_SYMBOL}(?: ?, ?{_SYMBOL})*) ?\))?"
)
_CAPTION = re.compile(
    r"^(?:\\text ?\{ ?)?(?:[a-zA-Z][a-z]{3,}(?: [a-zA-Z]{2,})*(?: \d)? ?\}? ?[:=]"
    r"|only\b)(?: ?\})? ?"
)
_QUANTIFIER = re.compile(
    r",? ?(?:\\text ?\{ ?)?\bfor (?:all|some|any|every)\b[^<>]*$"
    r"|(?:, ?| ?\( ?)[a-z] ?\\in ?(?:\\mathbb ?)?\{? ?[ZN] ?\}? ?\)?$"
)
_MATRIX = re.compile(
    r"[(\[]? ?\\begin\{([pb]?matrix|array)\}(?:\{[lcr]+\})?(.*)\\end\{\1\} ?[)\]]?"
)
_MOST_MEMBERS = 64


def same_symbolically(gold: str, answer: str) -> bool | None:
    try:
        pair = normalise(gold), normalise(answer)
        same, other = _same(*pair), (regrouped(pair[0]), regrouped(pair[1]))
        # `x = 7,5` may have a decimal comma.
        return None if same is False and other != pair and _same(*other) else same
    except MemoryError:
        raise
    except Exception:  # SymPy fails on odd input in more ways than can be listed.
        return None


def _same(gold: str, answer: str) -> bool | None:
    gold, answer = _claim(gold), _claim(answer)
    if (same := same_spelled(gold, answer)) is not Open.NEEDS_ALGEBRA:
        return same
    if not option_letters(gold) and (labelled := letter_and_value(answer)):
        return _same(gold, labelled[1])
    try:
        if is_region(gold) or is_region(answer):
            return _same_conditions(gold, answer)
        return _same_lists(gold, answer)
    except Unreadable:
        return None


def _claim(text: str) -> str:
    """The text without "for all n", and without a decimal value offered beside the exact one."""
    text = _QUANTIFIER.sub("", text).strip()
    parts = split_outside_brackets(text, _APPROX)[::2]
    if len(parts) == 2 and len(split_outside_brackets(text, _LIST)) == 1:
        return parts[1] if not parts[0] or _NAME.fullmatch(parts[0]) else parts[0]
    return text


def _same_lists(gold: str, answer: str) -> bool | None:
    wanted, given = _members(gold), _members(answer)
    # `1,250` is one number, unless the other side is a list.
    if read_quantity(gold) and len(given) == 1:
        wanted = [gold]
    if read_quantity(answer) and len(wanted) == 1:
        given = [answer]
    if (wanted, given) == ([gold], [answer]):
        return _same_single(gold, answer)
    if len(wanted) == len(given) == 1:
        return _same(wanted[0], given[0])
    if max(len(wanted), len(given)) > _MOST_MEMBERS:
        return None
    if len(wanted) == 1 and (entries := _entries(_sides(wanted[0])[-1])):
        if not _entries(_sides(given[0])[-1]) and not answer.startswith(r"\{"):
            named = all(len(_sides(member)) == 2 for member in given)
            return _same_in_order(entries, sorted(given) if named else given)
    elif len(given) == 1 and not _entries(_sides(wanted[0])[-1]) and not gold.startswith(r"\{"):
        # `(1, 2)` for `1, 2` may be the two values, or an interval.
        entries = _entries(_sides(given[0])[-1])
        if entries:
            same = _same_in_order(wanted, entries)
            return same if "=" in gold or len(wanted) > 2 else same and None
    table = [[_same(member, other) for other in given] for member in wanted]
    if len({_sides(member)[0] for member in wanted if "=" in member}) > 1:
        # With several unknowns, a value counts only under its own name.
        for row, member in zip(table, wanted, strict=True):
            for index, other in enumerate(given):
                if "=" in other and _sides(other)[0] in (_sides(m)[0] for m in wanted):
                    name, its_name = _sides(member)[0], _sides(other)[0]
                    if name != its_name:  # Roots x_1 and x_2 may be numbered either way.
                        row[index] = name[:2] == its_name[:2] and row[index] and None
    same = _all_of(any_of(*line) for line in (*table, *zip(*table, strict=True)))
    if same and len(wanted) > 1:
        counts = zip(table, wanted, strict=True)
        repeats_agree = all(
            row.count(True) == sum(_same(member, other) is True for other in wanted)
            for row, member in counts
        )
        return repeats_agree or None
    return same


def _members(text: str) -> list[str]:
    if text.startswith(r"\{") and (content := inside(text[1:], "{", "}")):
        text = content.removesuffix("\\")
    elif content := inside(text, "{", "}"):
        text = content
    if re.search(r", | and | or ", text) and "(" not in text:
        text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)
    members = []
    for part in filter(None, split_outside_brackets(text, _LIST)[::2]):
        part = _CAPTION.sub("", part)
        if re.search(r"\\pm|\\mp", part):
            if part.count(r"\pm") > 1:
                raise Unreadable  # The signs may or may not be tied to each other.
            for plus, minus in ("+-", "-+"):
                members.append(part.replace(r"\pm", plus).replace(r"\mp", minus))
        else:
            members.append(part)
    return members


def _same_single(gold: str, answer: str) -> bool | None:
    wanted, given = _sides(gold), _sides(answer)
    if len(wanted) > 1 and len(given) > 1:
        return _same_equation(wanted, given)
    if len(given) > 1:
        same = _same(gold, given[-1])
        # The 0 of `x^2 - 4 = 0` is no answer.
        unsolved = given[-1] == "0" and not _is_name(given[0]) and re.search("[a-z]", given[0])
        return None if same and unsolved else same
    if len(wanted) > 1:
        if _is_name(wanted[0]) or read_expression(wanted[0]).is_number:
            return _same(wanted[-1], answer)
        constant = read_quantity(answer) is not None
        return False if constant and (wanted[-1] == "0" or not _same(wanted[-1], answer)) else None
    entries, others = _entries(gold), _entries(answer)
    if entries and others:
        closed = {text[0] for text in (gold, answer)} == {"(", "["} and len(entries) == 2
        return not closed and _same_in_order(entries, others)
    if entries or others:
        read_expression(answer if entries else gold)
        return False
    return _same_ratio(gold, answer)


def _same_ratio(gold: str, answer: str) -> bool | None:
    wanted, given = (split_outside_brackets(text, _COLON)[::2] for text in (gold, answer))
    if max(len(wanted), len(given)) <= 2:
        if any(len(terms) == 2 and re.fullmatch(r"0\d", terms[1]) for terms in (wanted, given)):
            return None
        first, second = (
            terms[0] if len(terms) == 1 else rf"\frac{{{terms[0]}}}{{{terms[1]}}}"
            for terms in (wanted, given)
        )
        return same_expression(first, second)
    if len(wanted) != len(given):
        return False
    shares = [[read_expression(t) / read_expression(ts[0]) for t in ts] for ts in (wanted, given)]
    return _all_of(map(same_value_of, *shares))


def _same_equation(wanted: list[str], given: list[str]) -> bool | None:
    first, second = _NAME.fullmatch(wanted[0]), _NAME.fullmatch(given[0])
    new, old = _arguments(first), _arguments(second)
    if new and old and new != old:
        if len(old) != len(new):
            return False
        renaming = dict(zip(map(read_expression, old), map(read_expression, new), strict=True))
        renamed = read_expression(given[-1]).xreplace(renaming)
        return same_value_of(read_expression(wanted[-1]), renamed)
    if first and second and (new or old):
        return _same(wanted[-1], given[-1])
    if wanted[0].replace(" ", "") == given[0].replace(" ", "") and _is_name(wanted[0]):
        return _same(wanted[-1], given[-1])
    if _entries(wanted[0]) or _entries(given[0]):
        return _same(wanted[-1], given[-1]) and None
    if first and second and (same := _same(wanted[-1], given[-1])):
        return False if {wanted[0], given[0]} <= set("xyz") else same and None
    left, right = (read_expression(s[0]) - read_expression(s[-1]) for s in (wanted, given))
    if left.is_number or right.is_number:
        return _same(wanted[-1], given[-1])
    factor = sympy.simplify(left / right)
    if factor.is_number and factor != 0:
        return True
    # Polynomials that differ in a factor have different solutions. Of others, nothing is known.
    tops = [sympy.together(side).as_numer_denom()[0] for side in (left, right)]
    if not all(top.is_polynomial() for top in tops):
        return None
    if left.free_symbols.isdisjoint(right.free_symbols) and not (first and second):
        return None
    return (
        None if sympy.cancel(sympy.sqf_part(tops[0]) / sympy.sqf_part(tops[1])).is_number else False
    )


def _arguments(name: re.Match[str] | None) -> list[str]:
    """The variables that `f(x, y)` or `a_n` binds."""
    if name and name[4]:
        return name[4].replace(" ", "").split(",")
    return re.findall(r"_\{([a-z])\}", name[2] or "") if name else []


def _same_conditions(gold: str, answer: str) -> bool | None:
    try:
        return same_region(gold, answer)
    except Unreadable:
        wanted, given = _ascending(gold), _ascending(answer)
    if len(wanted) != len(given) or len(wanted) == 1:
        return None
    if len(wanted) > 3:
        return wanted[1::2] == given[1::2] and _all_of(
            read_expression(a) == read_expression(b) or _same(a, b) is True
            for a, b in zip(wanted[::2], given[::2], strict=True)
        )
    left, right = (read_expression(c[2]) - read_expression(c[0]) for c in (wanted, given))
    factor = sympy.simplify(left / right)
    if factor.is_number:
        return bool(factor > 0) and wanted[1] == given[1]
    linear = all(side.is_polynomial() and sympy.total_degree(side) == 1 for side in (left, right))
    return False if linear and left.free_symbols == right.free_symbols else None


def _ascending(text: str) -> list[str]:
    """A chain of inequalities, from its least term to its greatest."""
    chain = split_outside_brackets(text, INEQUALITY)
    turned = {">": "<", r"\ge": r"\le"}
    if all(sign in turned for sign in chain[1::2]):
        return [turned.get(part, part) for part in reversed(chain)]
    return chain


def _sides(text: str) -> list[str]:
    return [side for side in split_outside_brackets(text, _EQUALS)[::2] if side] or [text]


def _is_name(text: str) -> bool:
    return all(_NAME.fullmatch(without_text_commands(part)) for part in _entries(text) or [text])


def _entries(text: str) -> list[str] | None:
    """The entries of a tuple or a vector, or the rows of a matrix as tuples."""
    if matrix := _MATRIX.fullmatch(text):
        rows = [row.strip() for row in matrix[2].split("\\\\") if row.strip()]
        if len(rows) == 1:
            return [cell.strip() for cell in rows[0].split("&")]
        return [f"[{row.replace('&', ',')}]" if "&" in row else row for row in rows]
    content = inside(text.removesuffix("^{T}"), "([<", ")]>")
    entries = split_outside_brackets(content or "", _COMMA)[::2]
    return entries if len(entries) > 1 else None


def _same_in_order(wanted: list[str], given: list[str]) -> bool | None:
    return len(wanted) == len(given) and _all_of(map(_same, wanted, given))


def _all_of(outcomes: Iterable[bool | None]) -> bool | None:
    seen = set(outcomes)
    return False if False in seen else None if None in seen else True
