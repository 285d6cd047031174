"""A question's formulas, each spelt one way, whether or not they stand between LaTeX delimiters."""

import re
import unicodedata
from collections.abc import Iterator

from corrigo.filters.wording import is_filler, unstyled

_FUNCTIONS = re.compile(
    r"(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|log|lg|ln|exp|sqrt|lim|gcd|lcm|det|mod|pi"
)
_TOKEN = re.compile(
    r"(?P<word>\\?[a-zA-Z]+)(?:['’][st]\b)?|(?P<number>\d+(?:,\d{3}(?!\d))*(?:\.\d+)?)"
    r"|(?P<sign>(?<![A-Z])&|[-+*/=<>^_|≤≥≠∪∩∈∞()\[\]{},α-ω]|(?<=[\w)])[!'](?![a-z]{2})|\\\\)|[^\s$]"
)
_POWER = re.compile("[⁰¹²³⁴-⁹⁻]+")
_ATOM = r"[\w.]+|\\\w+"
_GROUP = r"\( (?:[^()]|\([^()]*\))*\)"
_LONE = re.compile(rf"\( ({_ATOM}) \)")
_FRACTION = re.compile(rf"\\frac ({_GROUP}|{_ATOM}) ({_GROUP}|{_ATOM})")
_OPERATES = re.compile(r"\S [-+*/=<>^_≤≥≠&∪∩∈] \S|[\\|]|\S [!']|\( .* , |\d , .* , |\b[a-z] \d")
_VARIABLE = re.compile(r"(?<!\S)[a-df-hj-zA-Z](?!\S)")


def same_formulas(one: str, other: str) -> bool:
    """Whether each formula of one question is in the other, perhaps with other letters."""
    first, second = formulas(one), formulas(other)
    for spelt in ((set(first), set(second)), (_relettered(first), _relettered(second))):
        if spelt[0] <= spelt[1] or spelt[1] <= spelt[0]:
            return True
    return False


def formulas(question: str) -> list[str]:
    found = []
    for run in _runs(question):
        text = _LONE.sub(r"\1", _LONE.sub(r"\1", " ".join(run)))
        for _ in range(3):
            text = _FRACTION.sub(r"\1 / \2", text)
        # A product may be written with a sign or without. A lone bracket is the sentence's.
        text = re.sub(r" \*(?= [^\d])", "", text).strip(", ")
        while text.endswith("(") or (text.endswith(")") and text.count(")") > text.count("(")):
            text = text[:-1].rstrip(", ")
        if _OPERATES.search(text):
            found.append(text)
    return found


def _runs(question: str) -> Iterator[list[str]]:
    """The stretches of numbers, signs, variables and commands between the words."""
    text = _POWER.sub(lambda m: f"^{unicodedata.normalize('NFKC', m[0])}", question)
    text = re.sub(r"(\\[dt]?frac) ?(\d)(\d)", r"\1 \2 \3", text)
    text, run = unstyled(text), list[str]()
    for token in _TOKEN.finditer(text):
        word, around = token["word"], text[max(token.start() - 2, 0) : token.end() + 4]
        if token["sign"]:
            run.append({"{": "(", "}": ")"}.get(token[0], token[0]))
        elif token["number"]:
            run.append(re.sub(r",|\.0+$", "", token[0]))
        elif word and (word[0] == "\\" or _FUNCTIONS.fullmatch(word)):
            run.append("\\" + word.lstrip("\\"))
        elif word and _is_variables(word, around):
            run += word
        elif run:
            yield run
            run = []
    yield run


def _is_variables(word: str, around: str) -> bool:
    """`x`, and the letters of `xy^2` or `AB`, but not "a" or "of"."""
    if len(word) == 1:
        return not re.search(r"\b[aAI] +(?:[a-zA-Z]{2}|[\d$\\])", around)
    if len(word) > 4 or is_filler(word.lower()):
        return False
    return word.isupper() or (
        len(word) < 4 and bool(re.search(rf"[+*=^({{] ?{word}|{word} ?[+*=^]", around))
    )


def _relettered(found: list[str]) -> set[str]:
    """With the variables numbered in the order in which they first appear."""
    numbers: dict[str, int] = {}
    return {
        _VARIABLE.sub(lambda m: f"v{numbers.setdefault(m[0], len(numbers))}", text)
        for text in found
    }
