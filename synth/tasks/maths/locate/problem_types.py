"""The types of problem that decide what a piece of evidence is worth."""

import re
from functools import lru_cache

from corrigo.synth.tasks.maths.equations import numbers
from corrigo.synth.tasks.maths.equations.reader import lone_expression
from corrigo.synth.tasks.maths.working import value_of

ALGEBRA = re.compile(r"[\\$][A-Za-z]|[=^]")
_PLAIN_NUMBER = re.compile(r"[-\d.,/%$€£\\ ]+[A-Za-z ]*")
_LETTER = re.compile(r"\(?([A-J])\)?")
_OPTION = re.compile(r"(?<![^\s({])([A-J])[).:]")


@lru_cache(maxsize=1024)
def is_word_problem(question: str, gold: str) -> bool:
    """Whether it gives its numbers in prose, with no algebra, and asks for one plain number."""
    plain = _PLAIN_NUMBER.fullmatch(gold.strip()) and value_of(gold) is not None
    return bool(plain and numbers(question)) and not ALGEBRA.search(question)


def is_calculation(question: str) -> bool:
    """Whether it is nothing but an expression to work out."""
    return lone_expression(question.rstrip(" =?\n")) is not None


def count_options(question: str, gold: str) -> int | None:
    """For a question that is answered by a letter, how many there are to choose from."""
    letter = _LETTER.fullmatch(gold.strip())
    options = set(_OPTION.findall(question)) if letter else set()
    return len(options) if letter and {"A", "B", letter[1]} <= options else None
