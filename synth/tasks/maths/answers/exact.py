"""Comparisons that need no algebra: numbers, option letters, clock times and words."""

import re
from enum import Enum

from corrigo.synth.tasks.maths.answers.locales import regrouped
from corrigo.synth.tasks.maths.answers.notation import (
    MAX_ANSWER_CHARS,
    normalise,
    without_text_commands,
)
from corrigo.synth.tasks.maths.answers.quantities import read_quantity, same_quantity


class Open(Enum):
    NEEDS_ALGEBRA = "needs algebra"


_INTEGER = re.compile(r"-?[0-9]{1,100}")
_LETTER = r"(?:\(? ?[A-J] ?\)?|\(?[a-j]\)|\[[A-J]\])"
_OPTION = r"(?:(?i:option|choice|letter|answer)s? ?:? )?"
_LETTERS = re.compile(rf"{_OPTION}({_LETTER}(?: ?(?:,|,? ?and|,? ?or|/|&)? ?{_LETTER}){{0,9}})")
_LETTER_AND_VALUE = re.compile(
    rf"{_OPTION}(?:\(([A-J]|[a-j](?=\) ))\) ?[.:,]? ?"
    r"|([A-J]) ?(?:\) ?|[.:] |, (?=-?\d[^,]*$)|(?=\(-?\d[^,]*\)$)(?<= )))(.+)"
)
_VALUE_AND_LETTER = re.compile(
    r"(?!.*\b(?:or|not)\b)((?:[a-z] ?= ?)?[^a-zA-Z].*?|[a-zA-Z]{3,}(?= )),? ?"
    r"(?:(?<![a-zA-Z])\( ?(?i:option |choice )?([A-J]) ?\)|(?i:option|choice) \(?([A-J])\)?)"
)
_CLOCK = re.compile(
    r"([01]?\d|2[0-4])(?: ?: ?([0-5]\d)(?::([0-5]\d))?)? ?(?:([ap])\.? ?m\.?|(o'clock))?", re.I
)
_NUMERAL = re.compile(r"\(?([0-9A-F]+(?:\.\d+)?)\)?(?: ?_\{ ?(\d+) ?\})?")
_PHRASE = re.compile(r"(?:[^\W\d_]|[ ,.'\"!?]|(?<=\w\w)-(?=\w\w))+")
_FILLER = {"a", "an", "the", "is", "are", "it", "there"}
_ALIKE = {
    "true": "yes",
    "false": "no",
    **dict.fromkeys(("是", "对", "正确", "はい"), "yes"),
    **dict.fromkeys(("否", "不是", "错", "错误", "いいえ"), "no"),
    **dict.fromkeys(
        ("no solution", "no solutions", "no real solution", "no real solutions", "empty set"),
        "none",
    ),
    **dict.fromkeys(("cannot be determined", "not enough information"), "undetermined"),
    **dict.fromkeys(("does not exist", "dne", "not defined"), "undefined"),
}
_NOTHING = {"none", "undefined", "impossible", "nothing", "never"}


def same_exactly(gold: str, answer: str) -> bool | Open | None:
    """True, False, None if it cannot be told, or `NEEDS_ALGEBRA`."""
    if _INTEGER.fullmatch(gold) and _INTEGER.fullmatch(answer):
        return int(gold) == int(answer)
    if max(len(gold), len(answer)) > MAX_ANSWER_CHARS:
        return gold.split() == answer.split() or None
    return same_spelled(normalise(gold), normalise(answer))


def same_spelled(gold: str, answer: str) -> bool | Open | None:
    """`same_exactly`, for normalised answers."""
    if not gold or not answer:
        return None
    bare_gold, bare_answer = without_text_commands(gold), without_text_commands(answer)
    wanted, given = read_quantity(gold), read_quantity(answer)
    agree = same_quantity(wanted, given) if wanted and given else False
    if agree is False and (wanted or given):
        agree = _same_when_regrouped(gold, answer)
    if agree is not False or (wanted and given):
        return agree
    if _squeezed(bare_gold) == _squeezed(bare_answer):
        return True
    for compare in (_same_choice, _same_time, _same_numeral):
        if (same := compare(bare_gold, bare_answer)) is not Open.NEEDS_ALGEBRA:
            return same
    first, second = None if wanted else phrase(gold), None if given else phrase(answer)
    if first and second:
        return _same_phrase(first, second)
    if (words := first or second) and (number := wanted or given):
        unread = " " in words or not words.isascii()  # It may be a number in another language.
        return None if unread or (words in _NOTHING and number.value == 0) else False
    return Open.NEEDS_ALGEBRA


def option_letters(answer: str) -> frozenset[str] | None:
    """The options that a normalised answer names by letter, if that is what it does."""
    text = without_text_commands(answer)
    if listed := _LETTERS.fullmatch(text):
        return frozenset(re.findall("[A-J]", re.sub("and|or", "", listed[1]).upper()))
    if labelled := letter_and_value(text):
        others = re.findall(r"(?<!\w)\(([A-J])\)|\bor ([A-J])\b", labelled[1])
        return frozenset([labelled[0], *map("".join, others)])
    return None


def letter_and_value(answer: str) -> tuple[str, str] | None:
    """The parts of a normalised answer such as `(C) 35` or `35 (option C)`."""
    text = without_text_commands(answer)
    if _LETTERS.fullmatch(text):
        return None
    if match := _LETTER_AND_VALUE.fullmatch(text):
        if re.search(r"(?<!\w)\([a-j]\) ", match[3]):
            return None  # The answers to a question's parts.
        return (match[1] or match[2]).upper(), match[3]
    if (match := _VALUE_AND_LETTER.fullmatch(text)) and re.search(r"\d|[a-z]{3}", match[1]):
        return match[2] or match[3], match[1]
    return None


def phrase(answer: str) -> str | None:
    """A normalised answer in lower case and without filler, if it is words and not algebra."""
    text = without_text_commands(answer)
    if not _PHRASE.fullmatch(text):
        return None
    words = re.findall(r"[^\W\d_]+", text.casefold())
    wordlike = any(len(word) > 2 and word not in ("and", "xyz", "abc") for word in words)
    if not (wordlike or words == ["no"] or not text.isascii()):
        return None
    joined = " ".join(word for word in words if word not in _FILLER)
    return _ALIKE.get(joined, joined) or None


def _squeezed(text: str) -> str:
    """Without spaces, but for those that keep two numbers apart."""
    return re.sub(r"(?<!\d) | (?!\d)", "", text)


def _same_when_regrouped(gold: str, answer: str) -> bool | None:
    """Whether two numbers agree once `7,5` or `46.000` is read as it is outside English."""
    for first, second in ((gold, regrouped(answer)), (regrouped(gold), answer)):
        if (first, second) == (gold, answer):
            continue
        wanted, given = read_quantity(first), read_quantity(second)
        if wanted and given and (same := same_quantity(wanted, given)) is not False:
            # `46.000` is another number in English, and a bare `2,5` may be a list.
            unclear = read_quantity(answer) or re.fullmatch(r"-?\d+,\d+", answer)
            return same if first == gold and not unclear else None
    return False


def _same_choice(gold: str, answer: str) -> bool | Open | None:
    wanted, given = option_letters(gold), option_letters(answer)
    if wanted and len(answer) == 1:
        given = option_letters(answer.upper())
    if given and len(gold) == 1:
        wanted = option_letters(gold.upper())
    if wanted and given:
        if wanted != given or (len(given) > 1 and " or " in answer and " or " not in gold):
            return False
        values = [letter_and_value(text) for text in (gold, answer)]
        if values[0] and values[1] and len(wanted) > 1:
            return None  # These may be the parts of a question, each with its own answer.
        # `ACB` against `ABC` may be options, or an ordering.
        order = [re.findall("[A-J]", text) for text in (gold, answer)]
        return None if order[0] != order[1] and re.fullmatch("[A-J]{2,}", gold) else True
    if not wanted and not given:
        return Open.NEEDS_ALGEBRA
    if labelled := letter_and_value(gold if wanted else answer):
        value = labelled[1]
        if len(wanted or given or ()) > 1 or letter_and_value(value):
            return None
        return same_spelled(value, answer) if wanted else same_spelled(gold, value)
    # The other side may be that option's value. Only the question could tell.
    other = answer if wanted else gold
    algebra = re.search("[A-J]", other) and not re.search(r"\d,? [A-J]$", other)
    return Open.NEEDS_ALGEBRA if algebra else None


def _same_time(gold: str, answer: str) -> bool | Open | None:
    first, second = _CLOCK.fullmatch(gold), _CLOCK.fullmatch(answer)
    if not first or not second:
        return Open.NEEDS_ALGEBRA
    times = (first, second)
    if any(time.lastindex == 1 for time in times) and any(int(time[2] or 0) for time in times):
        return False if first[4] or second[4] else Open.NEEDS_ALGEBRA  # 30:15 may be a ratio.
    if any(int(first[part] or 0) != int(second[part] or 0) for part in (2, 3)):
        return False
    hours = [
        int(time[1]) % 12 + 12 * (time[4].lower() == "p") if time[4] else int(time[1])
        for time in times
    ]
    if hours[0] == hours[1]:
        return all(time.lastindex != 1 for time in times) or None  # A bare 3 may not be a time.
    if hours[0] % 12 != hours[1] % 12 or all(time[4] or int(time[1]) > 12 for time in times):
        return False
    return int(first[1]) == int(second[1]) or None


def _same_numeral(gold: str, answer: str) -> bool | Open | None:
    """Compare numerals in a base, such as `52_8`. A side without a base takes the other's."""
    first, second = _NUMERAL.fullmatch(gold), _NUMERAL.fullmatch(answer)
    if not first or not second or not (first[2] or second[2]):
        return Open.NEEDS_ALGEBRA
    if not (re.search(r"\d", first[1]) or re.search(r"\d", second[1])):
        return Open.NEEDS_ALGEBRA
    if first[1].lstrip("0") == second[1].lstrip("0"):
        return first[2] == second[2] or not (first[2] and second[2])
    try:
        values = {int(numeral[1], int(numeral[2] or 10)) for numeral in (first, second)}
    except ValueError:
        return False
    return None if len(values) == 1 else False


def _same_phrase(gold: str, answer: str) -> bool | None:
    first, second = gold.split(), answer.split()
    if gold != answer and not (gold + answer).isascii() and not {gold, answer} <= {"yes", "no"}:
        return None
    if gold == answer or (first[0] == second[0] in ("yes", "no") and "or" not in second):
        return True if gold == answer or len(first) == 1 else None
    if "and" in first and set(first) == set(second) and len(first) == 3:
        return True
    if len(first) == 1 and ("or" in second or second == ["not", gold]):
        return False
    if max(len(first), len(second)) > 2 or {gold, answer} <= {*_NOTHING, "no"}:
        return None
    if len(first) == len(second) == 1:
        variant = gold.rstrip("s") == answer.rstrip("s") or sorted(gold) == sorted(answer)
        return None if variant else False
    return None if set(first) <= set(second) or set(second) <= set(first) else False
