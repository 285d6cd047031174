"""Whether two short answers say the same thing: surely, perhaps, or not."""

import re
import string
import unicodedata
from difflib import SequenceMatcher
from itertools import takewhile

from corrigo.synth.numerals import SMALL, numbers

_COMMAND = re.compile(r"\\[a-zA-Z]+")
_ACCENT = re.compile("(?<=[a-zA-Z])[\u0300-\u036f]+")
_JOINER = re.compile(r"(?<=\d),(?=\d{3}\b)|(?<=\b[^\W\d])\.(?=[^\W\d]\b)|['’]")
_WORD = re.compile(r"(?:(?<!\w)-(?=\d))?\d+(?:\.\d+)+|(?<!\w)-\d+|\b[a-z]{1,2}-$|[^\W_]+[+#]*")
_SIGN = re.compile(r"[<>≤≥$€£¥₹]|(?<=\d)[-/:](?=\d)")
_ORDINAL = re.compile(r"(\d+)(?:st|nd|rd|th)")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = frozenset({"a", "an", "the"})
_FILLERS = _ARTICLES | {"of", "in", "on", "at", "and", "or", "to", "is", "was", "by", "for"}
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_RANKS = (
    *("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"),
    *("tenth", "eleventh", "twelfth"),
)
# These are respelled only beside a number: `Jan` may be a name, and `m` anything.
_BESIDE_NUMBERS = {
    **{month[:3]: month for month in _MONTHS},
    **dict.fromkeys(("feet", "foot"), "ft"),
    **dict.fromkeys(("kilometres", "kilometers"), "km"),
    **dict.fromkeys(("metres", "meters"), "m"),
    "sept": "september",
    "miles": "mi",
    "kilograms": "kg",
    "lbs": "lb",
}
_ASKS_FOR = re.compile(r"\b(?:which|what|how many) ((?:\w+ ?){1,3})")
# Mexico City is not Mexico, whatever the question asks for.
_ENDS_THE_NOUN = _FILLERS | {"city", "did", "does", "do", "has", "had", "have", "are", "were"}
_YES_OR_NO = re.compile(r"\W*(yes|no)[*_]*(?:[,.!;:]| [-–—])", re.IGNORECASE)
_ALIKE = 0.8
_STEM = 5
_ROUNDING = 0.02


def words(text: str) -> list[str]:
    """Without case, accents, punctuation, LaTeX commands or a leading article."""
    text = _ACCENT.sub("", unicodedata.normalize("NFKD", _COMMAND.sub(" ", text)))
    found = _WORD.findall(_JOINER.sub("", unicodedata.normalize("NFC", text).casefold()))
    return found[1:] if found[1:] and found[0] in _ARTICLES else found


def same(gold: str, answer: str, question: str = "") -> bool | None:
    """None for a near miss: exact match alone rejects many answers that people accept."""
    if words(gold) in (["yes"], ["no"]) and (stated := _YES_OR_NO.match(answer)):
        return words(gold) == [stated[1].lower()]
    wanted, given, asked = _terms(gold), _terms(answer), _terms(question)
    if not wanted or not given:
        return bool(gold.strip()) and gold.strip() == answer.strip()  # Symbols alone, such as ∞.
    if _is_same(wanted, given, asked) or words(gold) == words(answer):
        signs = [{*_SIGN.findall(text)} for text in (gold, answer)]
        return None if all(signs) and signs[0].isdisjoint(signs[1]) else True
    # Only a sign or a point differs, and a data set may have taken that off its gold.
    if _exact_match_form(gold) == _exact_match_form(answer) and not wanted[0].startswith("-"):
        return None
    return None if _is_near(wanted, given, asked) else False


def _terms(text: str) -> list[str]:
    """Its words less the articles, with numbers, months and units in one spelling."""
    text = " ".join(words(text.replace("&", " and ").replace("%", " percent")))
    for number in reversed(numbers(text)):
        spelt = text[number.start : number.end]
        if (number.value.denominator == 1 and " " in spelt) or spelt in SMALL:
            text = f"{text[: number.start]}{number.value}{text[number.end :]}"
    found = [f"{_RANKS.index(word) + 1}th" if word in _RANKS else word for word in text.split()]
    found = [_ORDINAL.sub(r"\1th", word) for word in found]
    if any(word[0].isdigit() for word in found):
        found = [_BESIDE_NUMBERS.get(word, word) for word in found]
    # The last is no article: vitamin A.
    return [word for word in found[:-1] if word not in _ARTICLES] + found[-1:]


def _exact_match_form(text: str) -> list[str]:
    """As SQuAD's and HotpotQA's scripts compare answers."""
    return [w for w in text.lower().translate(_NO_PUNCTUATION).split() if w not in _ARTICLES]


def _is_same(gold: list[str], given: list[str], asked: list[str]) -> bool:
    if "".join(gold) == "".join(given) and _figures(gold) == _figures(given):
        return True
    if (date := _date(gold)) and date == _date(given):
        return True
    # `Karakoram` answers "which mountain range" as well as `Karakoram mountain range` does.
    nouns = {
        word
        for phrase in _ASKS_FOR.findall(" ".join(asked))
        for word in takewhile(lambda word: word not in _ENDS_THE_NOUN, phrase.split())
    }
    short, long = sorted((gold, given), key=len)
    if not {*short} <= nouns and long[: len(short)] == short and {*long[len(short) :]} <= nouns:
        return True
    if len(long) < 3 or len(short) < 2 or (short[0], short[-1]) != (long[0], long[-1]):
        return False
    # John Adams is not John Quincy Adams. So middle names count, unless the question has none.
    if len(short) == len(long):
        pairs = zip(gold[1:-1], given[1:-1], strict=True)
        return not _figures(long) and all(a in (b, b[0]) or b == a[0] for a, b in pairs)
    is_option = "or" in asked and _holds(asked, short) and not _holds(asked, long)
    return is_option and len(short) == 2 and not {*long[1:-1]} & {*asked, *_FILLERS}


def _is_near(gold: list[str], given: list[str], asked: list[str]) -> bool:
    if _holds(gold, given) or _holds(given, gold):
        return True
    figures = _figures(gold), _figures(given)
    if all(figures):
        if not _may_agree(*figures):
            # Beside other words they may be in other units, or count other things.
            others = [{w for w in side if not _figures([w])} - _FILLERS for side in (gold, given)]
            return bool(others[0] - others[1] and others[1] - others[0]) and not (
                {*gold} & {*_MONTHS} and {*given} & {*_MONTHS}
            )
        return True
    # What the question itself says tells no two answers apart.
    own = [[word for word in side if word not in asked] for side in (gold, given)]
    if _holds(asked, gold) and _holds(asked, given):
        return False
    if all(own) and _stems(own[0]) and _stems(own[1]):
        shared = _stems(own[0]) & _stems(own[1])
    else:
        shared = _stems(gold) & _stems(given)
    one, other = "".join(gold), "".join(given)[:200]
    return bool(
        shared
        or _abbreviates(gold, given)
        or _abbreviates(given, gold)
        or (len(one) > 3 and one in other)
        or SequenceMatcher(None, one, other).ratio() >= _ALIKE
    )


def _holds(whole: list[str], part: list[str]) -> bool:
    return f" {' '.join(part)} " in f" {' '.join(whole)} "


def _stems(terms: list[str]) -> set[str]:
    return {word.removesuffix("s")[:_STEM] for word in terms if word not in _FILLERS}


def _abbreviates(short: list[str], long: list[str]) -> bool:
    """`US` for `United States Navy`, or `THG` for `tetrahydrogestrinone`."""
    initials = "".join(word[0] for word in long if word not in _FILLERS)
    if any(len(word) > 1 and initials.startswith(word) for word in short):
        return True
    letters = iter(long[0][1:])
    is_code = len(short) == len(long) == 1 and 2 <= len(short[0]) <= min(4, len(long[0]) // 3)
    return is_code and short[0][0] == long[0][0] and all(c in letters for c in short[0][1:])


def _figures(terms: list[str]) -> list[float]:
    found = (re.match(r"-?\d{1,30}(?:\.\d+)?", word) for word in terms)
    return [float(figure[0]) for figure in found if figure]


def _may_agree(gold: list[float], given: list[float]) -> bool:
    """One has all the numbers of the other, perhaps rounded. A year is never rounded."""

    def close(a: float, b: float) -> bool:
        is_exact = a.is_integer() and b.is_integer() and max(abs(a), abs(b)) < 2100
        return a == b or (not is_exact and abs(a - b) <= _ROUNDING * max(abs(a), abs(b)))

    sides = ((gold, given), (given, gold))
    return any(all(any(close(a, b) for b in other) for a in one) for one, other in sides)


def _date(terms: list[str]) -> list[str] | None:
    """A month by its name with a day or a year, in whatever order."""
    parts = [re.sub(r"^0|(?<=\d)th$", "", word) for word in terms if word not in ("of", "on", "in")]
    sizes = sorted(len(part) > 2 for part in parts if part.isdecimal())
    is_date = sizes in ([False], [True], [False, True]) and len(parts) == len(sizes) + 1
    return sorted(parts) if is_date and {*parts} & {*_MONTHS} else None
