"""Equations in one unknown, solved where they are linear."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from corrigo.synth.tasks.maths.equations import tokens as t
from corrigo.synth.tasks.maths.equations.parser import STARTERS, Side, parse
from corrigo.synth.tasks.maths.equations.reader import is_cut_short, is_fragment
from corrigo.synth.tasks.maths.equations.tokens import Token, tokenise
from corrigo.synth.tasks.maths.equations.trees import Incalculable, Leaf, Tree, evaluate, leaves

_UNKNOWN = re.compile(r"(?<![A-Za-z\\'’])[A-Za-z](?![A-Za-z'’.]\w|\w)")
_PROBES = (Fraction(101), Fraction(102), Fraction(103))


@dataclass(frozen=True, slots=True)
class Linear:
    text: str
    unknown: str
    root: Fraction | None
    """None if no value solves it, or every value does."""
    identity: bool
    """Whether it holds for every value."""
    solved: bool
    """Whether it has the form `x = 5`."""


def linear_equations(text: str) -> Iterator[Linear]:
    if "=" not in text or not _UNKNOWN.search(text):
        return
    tokens, unknowns = _with_unknowns(text)
    left: Side | None = None
    at = 1
    while unknowns and (token := tokens[at]).kind != t.END:
        if token.kind == t.EQUALS and left and left.stop == at:
            right = parse(tokens, at + 1)
            whole = (
                right and not is_fragment(tokens, left) and not is_cut_short(text, tokens, right)
            )
            if right and whole and (linear := _solve(text, left, right, unknowns)):
                yield linear
            left, at = right, right.stop if right else at + 1
        elif token.kind in STARTERS and (left := parse(tokens, at)):
            at = left.stop
        else:
            at += 1


def _with_unknowns(text: str) -> tuple[list[Token], dict[int, str]]:
    """Tokens in which each unknown is a number, and the unknowns' names by position."""
    tokens: list[Token] = []
    unknowns = {}
    for token in tokenise(text, 0, len(text)):
        # The token of `x^2` takes in its power, and must stay opaque.
        if token.kind == t.OPAQUE and token.end - token.start == 1 and token.text.isalpha():
            if tokens[-1].kind in (t.NUMBER, ")") and token.start - tokens[-1].end < 2:
                tokens.append(Token("*", token.start, token.start))
            unknowns[token.start] = text[token.start]
            token = Token(t.NUMBER, token.start, token.end, "", _PROBES[0])
        tokens.append(token)
    return tokens, unknowns


def _solve(text: str, left: Side, right: Side, unknowns: dict[int, str]) -> Linear | None:
    every = (*leaves(left.tree), *leaves(right.tree))
    names = {unknowns[leaf.start] for leaf in every if leaf.start in unknowns}
    if len(names) != 1:
        return None

    def value(tree: Tree, x: Fraction) -> Fraction:
        return evaluate(tree, lambda leaf: x if leaf.start in unknowns else leaf.value)

    try:
        a = left.tree.value - right.tree.value
        b, c = (value(left.tree, x) - value(right.tree, x) for x in _PROBES[1:])
    except Incalculable:
        return None
    if b - a != c - b:
        return None
    root = _PROBES[0] - a / (b - a) if b != a else None
    solved = isinstance(left.tree, Leaf) and left.tree.start in unknowns
    return Linear(text[left.start : right.end], names.pop(), root, a == b == 0, solved)
