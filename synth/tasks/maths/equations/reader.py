"""Find the equations in a text, and say which are false.

The reader errs on one side. Where a claim has a reading under which it may be true (it is part of
some algebra, its terms are things, it is being tested), it is reported only if it holds.
"""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from corrigo.synth.numerals import show
from corrigo.synth.tasks.maths.equations import readings
from corrigo.synth.tasks.maths.equations import tokens as t
from corrigo.synth.tasks.maths.equations.parser import STARTERS, Side, parse
from corrigo.synth.tasks.maths.equations.tokens import Token, tokenise
from corrigo.synth.tasks.maths.equations.trees import Leaf, Node, Tree, leaves, nodes, render
from corrigo.synth.tasks.maths.equations.verbal import told_calculations
from corrigo.synth.tasks.maths.units import UNITS

_RELATION = re.compile(
    r"[=＝≈≅]|\\approx| (?:is|equals|equal to|gives|gives us|makes|yields) [^\w\n]{0,4}"
    r"(?:(?:about|approximately|boxed\W) ?\W{0,2})?\d"
)
_RUNS_ON = re.compile(r"(?:\s|\\[][\\()]|[$&*]|\\quad)*(?:[=≈+]|\\approx)")
_NOTE = re.compile(r"<<([^<>\n]{1,200})>>")
_NOT_ARITHMETIC = re.compile(r"[^-+/=\d.()^]+")
# Nothing before these bears on an equation, so the prose there is not tokenised.
_CLAUSE_BEFORE = re.compile(r"(?s:.*)(?:[.,:;](?= [^w])| (?:so|has|have|is|are|be|was|were)(?= ))")
_REPEATED_NAME = re.compile(
    r"^(?=[^\n=]*[A-Za-z]{3})([^\n=]{3,80})=[^\n=]{3,200}\n\s*\1(?==[ \\$]*[\d.,]+[^\d\n=+*/×-]*$)",
    re.MULTILINE,
)
_HEDGES = frozenset(("about", "approximately", "roughly", "around", "exactly", "just"))
_WORKS_ON_IT = re.compile(
    r"\b(?:(?:half|third|quarter|fourth|fifth|root|square|cube|average|mean|percent|reciprocal"
    r"|value|digits?|remainder|part|inverse|factors?|divisors?|floor|ceiling)s? of(?: the)?"
    r"|than|twice|double|triple|negative|if|whether|suppose|assume|not|between|from"
    r"|\d\S* of(?: \w+)?)[ $(}\\]*$",
    re.IGNORECASE,
)
_GOES_ON = re.compile(
    r"[^\w\n]{0,4}(?:(?:\w+ )?(?:more|less|fewer|greater|short|larger|smaller) (?:than|of)\b"
    r"|out of\b|in \d|to \d|and (?:a |one |\W?\d+/)|(?:half|halves|third|quarter|fourth|fifth)s?\b)"
    r"|\.\.|[^\n.=]{0,40}(?:mod\b|\bbase\b)|[$\\)\]\s]*\?"
    r"|[^=]{0,50}?(?:\b(?:false|not true|not correct|incorrect|not equal|impossible|not possible"
    r"|not valid|not hold)\b|contradiction)",
    re.IGNORECASE,
)
_MODULAR = re.compile(r"\\[pb]?mod|\bmod(?:ulo)?\b|\\equiv|\bbase[- ]\$?\d|\bin binary\b")


class Equation(NamedTuple):
    """One link of a chain: a calculation, and what the text says that it comes to."""

    start: int
    end: int
    expression: str
    """The calculation as written."""
    stated: str
    """The other side as written, without its currency sign or unit."""
    stated_span: tuple[int, int]
    value: Fraction
    """What the calculation does come to."""
    stated_value: Fraction
    holds: bool
    tree: Tree
    result: Tree
    """The calculation and the other side, parsed."""

    @property
    def plain(self) -> str:
        """The calculation with no units or markup: `12 × 7`."""
        return render(self.tree)

    @property
    def expected(self) -> str:
        """What should stand in the place of `stated`."""
        if self.stated.endswith("%"):
            in_percent = any(leaf.percent for leaf in leaves(self.tree))
            scaled = any(leaf.number == 100 for leaf in leaves(self.tree)) and not in_percent
            plain = scaled or (not in_percent and self.value > 1)
            return f"{show(self.value if plain else self.value * 100)}%"
        if self.value.denominator > 10**12:
            return f"{float(self.value):.6g}"
        return show(self.value, as_fraction="/" in self.stated or "frac" in self.stated)

    @property
    def outcome(self) -> str:
        """`expected`, for a sentence. To say that 847 / 300 is 847/300 would correct nothing."""
        if self.expected != self.plain.replace(" ", ""):
            return self.expected
        places = min(max(2, len(self.stated.partition(".")[2])), 6)
        return f"about {float(self.value):.{places}f}"

    @property
    def correction(self) -> str:
        """For a false equation: `12 × 7 is 84, not 74.`"""
        stated = self.stated if re.fullmatch(r"[-\d.,/%]+", self.stated) else render(self.result)
        return f"{self.plain} is {self.outcome}, not {stated}."


def equations(text: str) -> list[Equation]:
    """Each equation between numbers, in order. `a = b = c` is two."""
    return list(_equations(text))


# A correction's gates read the same few texts again and again.
@lru_cache(maxsize=128)
def _equations(text: str) -> tuple[Equation, ...]:
    text = _REPEATED_NAME.sub(_without_name, text) if "\n" in text else text
    found = [e for start, end in _passages(text) for e in _read(text, start, end)]
    if "<<" in text:
        said = {_NOT_ARITHMETIC.sub("", f"{e.expression}={e.stated}") for e in found}
        for note in _NOTE.finditer(text):
            if _NOT_ARITHMETIC.sub("", note[1]) not in said:
                found += _read(text, *note.span(1))
    found += _told(text)
    return tuple(sorted(found, key=lambda equation: equation.start))


def false_equations(text: str) -> list[Equation]:
    return [equation for equation in equations(text) if not equation.holds]


def lone_expression(text: str) -> Tree | None:
    """The calculation that a text consists of, such as `(76 - 25)` or `x = 3 * 4`."""
    tokens = tokenise(text, 0, len(text))
    side = parse(tokens, 3 if tokens[2].kind == t.EQUALS else 1)
    whole = side and all(token.kind in (t.END, t.NEWLINE) for token in tokens[side.stop :])
    return side.tree if side and whole else None


def _without_name(match: re.Match[str]) -> str:
    """`Total = 5 + 3` and then `Total = 8` are one chain."""
    return match[0][: -len(match[1])] + " " * len(match[1])


def _told(text: str) -> Iterator[Equation]:
    for start, end, tree, result in told_calculations(text):
        holds = tree.value == result.value or readings.agree(text, tree, result, roughly=False)
        # Words leave room for a unit that converts, or for more to come.
        words = set(re.findall(r"[a-z]+", text[start : result.end + 12]))
        if holds or (words.isdisjoint(UNITS) and not _GOES_ON.match(text, result.end)):
            span = result.start, result.end
            values = tree.value, result.value
            yield Equation(
                start,
                result.end,
                text[start:end],
                text[slice(*span)],
                span,
                *values,
                holds,
                tree,
                result,
            )


def _passages(text: str) -> Iterator[tuple[int, int]]:
    """Runs of lines that may hold an equation. The rest is not worth tokenising."""
    end = 0
    while match := _RELATION.search(text, end):
        start = max(end, text.rfind("\n", 0, match.start()) + 1)
        for _ in range(4):
            if start > end and (_RUNS_ON.match(text, start) or text.endswith("+\n", 0, start)):
                start = max(end, text.rfind("\n", 0, start - 1) + 1)
        end = match.start()
        while (end := text.find("\n", end + 1)) >= 0:
            if not (_RUNS_ON.match(text, end) or text[end - 3 : end].rstrip()[-1:] in ("=", "+")):
                break
        end = len(text) if end < 0 else end
        clause = _CLAUSE_BEFORE.match(text, start, match.start())
        if clause and text.count(")", clause.end(), end) == text.count("(", clause.end(), end):
            start = start if "\\text" in clause[0] else clause.end()
        yield start, end


def _read(text: str, start: int, end: int) -> Iterator[Equation]:
    tokens = tokenise(text, start, end)
    left: Side | None = None
    at = 1
    while (token := tokens[at]).kind != t.END:
        if token.kind in t.RELATIONS and left and left.stop == at:
            hedged = tokens[at + 1].text in _HEDGES
            right = parse(tokens, at + 1 + hedged)
            if right and (equation := _link(text, tokens, left, right, hedged)):
                yield equation
            left, at = right, right.stop if right else at + 1
        elif token.kind in STARTERS and not _is_dash(tokens, at) and (left := parse(tokens, at)):
            at = left.stop
        else:
            at += 1


def _is_dash(tokens: list[Token], at: int) -> bool:
    """Whether this is a minus sign that cannot open an expression."""
    sign, following = tokens[at], tokens[at + 1]
    if sign.kind != "-" or tokens[at - 1].kind in (t.EQUALS, "("):
        return False
    spaced = following.start - len(following.text) * (following.kind == t.NUMBER) > sign.end
    return spaced or (tokens[at - 1].end == sign.start and tokens[at - 1].kind == t.OPAQUE)


def _link(text: str, tokens: list[Token], left: Side, right: Side, hedged: bool) -> Equation | None:
    calculation, result = left, right
    if _is_number(left.tree):
        in_chain = tokens[left.first - 1].kind in t.RELATIONS
        if _is_number(right.tree) or in_chain or left.tree.value != right.tree.value:
            return None
        calculation, result = right, left
    tree, stated = calculation.tree, result.tree
    span = result.start, result.end
    if tokens[result.first].text == "{" and tokens[result.first - 1].kind != t.FRACTION:
        inner = parse(tokens, result.first + 1)  # What a box holds.
        if inner and inner.stop + 1 <= result.stop and tokens[inner.stop].end == result.end:
            span = inner.start, inner.end
    holds = tree.value == stated.value
    if not holds:
        roughly = hedged or tokens[left.stop].kind == t.ABOUT
        holds = readings.agree(text, tree, stated, roughly=roughly)
        if not holds and (division := readings.remainder(text, tree, stated)):
            holds = division[0]
        running = result is right and tokens[right.first].text != "("
        if not holds and running and (head := _carried(tree, stated)):
            stated, span = head, _span(head, right.start)
            holds = tree.value == head.value or readings.agree(text, tree, head, roughly=roughly)
        if not holds and (roughly or _in_doubt(text, tokens, left, right)):
            return None
    start = calculation.start
    if text.endswith("\\$", 0, start):
        start -= 2
    elif tokens[calculation.first].text == "$" and "$" in text[start : right.end]:
        start -= 1
    return Equation(
        start if calculation is left else left.start,
        right.end,
        text[start : calculation.end].strip(),
        text[slice(*span)],
        span,
        tree.value,
        stated.value,
        holds,
        tree,
        stated,
    )


def _is_number(tree: Tree) -> bool:
    return isinstance(tree, Leaf) or (tree.operator == "neg" and isinstance(tree.operands[0], Leaf))


def _span(tree: Tree, start: int) -> tuple[int, int]:
    inside = leaves(tree)
    return start if isinstance(tree, Node) else inside[0].start, inside[-1].end


def _carried(left: Tree, right: Tree) -> Tree | None:
    """In a running chain, `3 + 4 = 7 × 2 = 14`, the start of the right side is the result."""
    head = right
    while isinstance(head, Node) and len(head.operands) == 2:
        head = head.operands[0]
        if head.value == left.value:
            return head
    if head is right or not _is_number(head):
        return None
    before = {leaf.number for leaf in leaves(left)} | {node.value for node in nodes(left)}
    rewritten = any(leaf.number in before for leaf in leaves(right))
    is_fraction = isinstance(right, Node) and right.operator == "/" and len(leaves(right)) == 2
    near = abs(head.value - left.value) < abs(right.value - left.value)
    return head if near and not rewritten and not is_fraction else None


def _in_doubt(text: str, tokens: list[Token], left: Side, right: Side) -> bool:
    if left.doubtful or right.doubtful or _is_number(left.tree):
        return True
    if is_fragment(tokens, left) or is_cut_short(text, tokens, right):
        return True
    if _WORKS_ON_IT.search(text[max(0, left.start - 30) : left.start]):
        return True
    if _GOES_ON.match(text, right.end) or _is_modular(text):
        return True
    if readings.is_range(text, left.tree, right.tree, said=tokens[left.stop].kind != t.EQUALS):
        return True
    on_left = leaves(left.tree)
    if any(word in ("of", "more", "less") for word in on_left[-1].words[:1]):
        return True
    if isinstance(left.tree, Node) and left.tree.operator == "/" and len(on_left) == 2:
        # `1/4 = 20 pupils` says what a share stands for.
        share = left.tree.value < 1 <= abs(right.tree.value) and on_left[1].number <= 12
        if share or (tokens[left.stop].kind == t.IS and on_left[1].start == on_left[0].end + 1):
            return True
    if tokens[left.stop].kind == t.IS and (on_left[-1].words or not _is_number(right.tree)):
        return True
    return readings.counts_things(left.tree, right.tree)


@lru_cache(maxsize=1)
def _is_modular(text: str) -> bool:
    return _MODULAR.search(text) is not None


def is_fragment(tokens: list[Token], side: Side) -> bool:
    """Whether more of the expression, in words or symbols, stands before this side."""
    at = side.first - 1
    if tokens[at].kind in (t.NUMBER, ")", "%", "!", t.FRACTION, t.ROOT, t.CHOOSE):
        return True
    if tokens[at].text == "and" and tokens[at - 1].text in UNITS and leaves(side.tree)[0].words:
        return True  # As in `1 hour and 20 minutes + 50 minutes`.
    while tokens[at].kind == "(":
        at -= 1
    if tokens[at].kind == t.OPAQUE:
        return True
    while tokens[at].kind in (t.WORD, t.NUMBER, t.OPAQUE):
        at -= 1
    return tokens[at].kind in t.OPERATORS


def is_cut_short(text: str, tokens: list[Token], side: Side) -> bool:
    following, next_but_one = tokens[side.stop], tokens[side.stop + 1]
    last = leaves(side.tree)[-1]
    if following.kind == t.NEWLINE:
        return next_but_one.kind in t.OPERATORS
    if following.kind == "!":
        return last.number < 20
    if any(word in UNITS for word in last.words):
        # As in `2 hours and 30 minutes`.
        at = side.stop + (following.text in ("and", ","))
        if tokens[at].kind == t.NUMBER and tokens[at + 1].text in UNITS:
            return True
    if following.kind in t.OPERATORS:
        return True
    if last.words or tokens[side.stop - 1].end > side.end:
        return False
    if following.kind == "(":
        return text[side.end : following.start] in ("", "\\left", " \\left")
    dotted = text[side.end : side.end + 2] == ".\\"
    return dotted or following.kind in (t.OPAQUE, t.NUMBER, t.FRACTION, t.ROOT, t.CHOOSE)
