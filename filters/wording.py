"""A question taken apart: its numbers, its names, its other words, and the template they fill."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from corrigo.synth.numerals import numbers

_NUMBER, _NAME, _PRONOUN, _VARIABLE, _STOP = "0", "N", "P", "V", "."
_PRONOUNS = frozenset("he she him her his hers himself herself".split())  # noqa: SIM905
_COMMON = _PRONOUNS | frozenset(
    re.split(
        r"\s+",
        """a about after all also an and another any are as at be because been before being both
        but by calculate can compute could determine did do does during each evaluate every find
        for from get gets give given got had has have how i if in into is it its let many much my
        now number of on only or other our out over s same she simplify so solve some such suppose
        t than that the their them then there these they this those to total up was we were what
        when where which while who will with would you your""",
    )
)
# LaTeX that changes only how a formula looks.
_STYLING = re.compile(
    r"\\(?:left|right|[bB]igg?[lr]?|displaystyle|q?quad|text(?:bf|it|rm)?|math(?:bf|rm|it)"
    r"|mbox|operatorname|[lc]?dots)(?![a-zA-Z])|\\[()\[\];: $%]|(?<!\d,)\\!|(?<!\d)\\,"
)
_SYNONYMS = {
    "\\dfrac": "\\frac",
    "\\tfrac": "\\frac",
    "\\dbinom": "\\binom",
    "\\tbinom": "\\binom",
    "\\times": "*",
    "\\cdot": "*",
    "×": "*",
    "·": "*",
    "\\div": "/",
    "÷": "/",
    "−": "-",
    "\\le": "≤",
    "\\leq": "≤",
    "\\ge": "≥",
    "\\geq": "≥",
    "\\ne": "≠",
    "\\neq": "≠",
    "π": "\\pi",
    "√": "\\sqrt",
    "θ": "\\theta",
}
_SYNONYM = re.compile(r"\\[a-zA-Z]+|[×·÷−π√θ]")
# Scripts that are written without spaces are read a character at a time.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(
    rf"[{UNSPACED}]|\\[a-zA-Z]+|[^\W\d_{UNSPACED}]+|\d+|[+*/=<>^≤≥≠|]"
    r"|(?<![a-zA-Z]{2})-(?![a-zA-Z]{3})|[.?](?![!-~])|。"
)
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_PUNCTUATION = re.compile(r"""[\s,?;。、"'“”‘’`$]|[.:](?!\d)|(?<=[^\W\d])[.:!]|(?<=[^\W\d]{2})-""")
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$")
_SHINGLE = 3
_MOST_REPEATS = 8


@dataclass(frozen=True, slots=True)
class Wording:
    numbers: tuple[str, ...]
    """The values, in order, whether written in digits or in words."""
    names: frozenset[str]
    """Words that are capitalised wherever they stand."""
    words: frozenset[str]
    """The stems of the other words, less the commonest."""
    template: tuple[str, ...]
    """The tokens, with numbers, names, pronouns and one-letter variables masked."""

    def quantities(self) -> list[str]:
        """The distinct numbers, less "one", which comes and goes as a question is reworded."""
        return sorted(set(self.numbers) - {"1"})

    def shingles(self) -> frozenset[str]:
        """Each run of three tokens within a sentence, so that the sentences' order is no matter."""
        runs, start = [], 0
        for end, token in enumerate((*self.template, _STOP)):
            if token == _STOP:
                if end > start:
                    starts = range(start, max(end - _SHINGLE, start) + 1)
                    runs += [" ".join(self.template[at : min(at + _SHINGLE, end)]) for at in starts]
                start = end + 1
        return counted(runs or [""])


def read_wording(question: str) -> Wording:
    text = unstyled(question)
    values, tokens, end = [], [], 0
    for number in numbers(text):
        tokens += [*_TOKEN.findall(text, end, number.start), _NUMBER]
        values.append(str(number.value))
        end = number.end
    tokens += _TOKEN.findall(text, end)
    # In a text without small letters, capitals mark no name.
    seen = {token.lower() for token in tokens} if text.isupper() else set(tokens)
    names, words, template = set(), set(), list[str]()
    for token in tokens:
        word = token.lower()
        if word in _COMMON:
            template.append(_PRONOUN if word in _PRONOUNS else word)
        elif word in "?。":
            template.append(_STOP)
        elif len(word) == 1 and word.isascii():
            template.append(_VARIABLE if word.isalpha() else word)
        elif token[0].isupper() and word not in seen:
            names.add(word)
            if template[-1:] != [_NAME]:
                template.append(_NAME)
        else:
            words.add(_ENDING.sub("", word))
            template.append(word)
    return Wording(tuple(values), frozenset(names), frozenset(words), tuple(template))


def counted(terms: Iterable[str]) -> frozenset[str]:
    """A multiset as a set: each repeat of a term has one more space after it."""
    found: set[str] = set()
    for term, count in Counter(terms).items():
        found.update(term + " " * repeat for repeat in range(min(count, _MOST_REPEATS)))
    return frozenset(found)


def is_filler(token: str) -> bool:
    """Whether a token of a template says nothing of the question's subject."""
    return token in _COMMON or (len(token) == 1 and token.isascii())


def letters(question: str) -> str:
    """What is left without case, spaces and punctuation. `x+1` and `x-1` leave the same."""
    return _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFKC", question).casefold())


def statement(question: str) -> str:
    """As `letters`, but with signs, brackets and decimal points: equal for one question only."""
    return _PUNCTUATION.sub("", unstyled(question).casefold())


def unstyled(question: str) -> str:
    """Without the LaTeX and the Unicode that change only how a question looks."""
    if not question.isascii():
        # Compatibility forms would turn `2²` into 22, so only widths and accents are unified.
        question = "".join(
            unicodedata.normalize("NFKC", c) if "\uff00" <= c <= "\uffef" else c
            for c in unicodedata.normalize("NFC", question)
            if unicodedata.category(c) != "Cf"
        )
    return _SYNONYM.sub(lambda m: _SYNONYMS.get(m[0], m[0]), _STYLING.sub(" ", question))
