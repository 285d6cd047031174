"""The types of problem that decide what a piece of evidence is worth."""

import re
from functools import lru_cache

from corrigo.synth.tasks.maths.equations import numbers
from corrigo.synth.tasks.maths.equations.reader import lone_expression
from corrigo.synth.tasks.maths.working import value_of

ALGEBRA = re.compile(r"[\\$][A-Za-z]|[=^]")
_PLAIN_NUMBER = re.compile(r"[-\d.,/%$€£\\ ]+[A-Za-z ]*")


@lru_cache(maxsize=1024)
def is_word_problem(question: str, gold: str) -> bool:
    """Whether it gives its numbers in prose, with no algebra, and asks for one plain number."""
    plain = _PLAIN_NUMBER.fullmatch(gold.strip()) and value_of(gold) is not None
    return bool(plain and numbers(question)) and not ALGEBRA.search(question)


def is_calculation(question: str) -> bool:
    """Whether it is nothing but an expression to work out."""
    return lone_expression(question.rstrip(" =?\n")) is not None
