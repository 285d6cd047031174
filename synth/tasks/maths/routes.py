"""What is known of the ways from a question's numbers to its gold."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import permutations, product

from corrigo.synth.tasks.maths.equations import numbers, show
from corrigo.synth.tasks.maths.equations.reader import lone_expression
from corrigo.synth.tasks.maths.equations.trees import Incalculable, Leaf, Tree, apply, nodes, render
from corrigo.synth.tasks.maths.locate.expansion import Sum, expand, is_part
from corrigo.synth.tasks.maths.working import (
    Calculation,
    key,
    partial_results,
    quantities,
    read_working,
    value_of,
)

_MAX_GIVENS = 5
_WORD = re.compile(r"[a-z]{3,}")
_FILLER = frozenset(
    [
        "the",
        "and",
        "that",
        "this",
        "for",
        "with",
        "are",
        "was",
        "were",
        "has",
        "have",
        "had",
        "will",
        "would",
        "then",
        "there",
        "they",
        "their",
        "his",
        "her",
        "she",
        "since",
        "therefore",
        "thus",
        "which",
        "from",
        "number",
        "amount",
        "find",
        "need",
        "can",
        "its",
        "into",
    ]
)
_LABELLED = re.compile(r"(\d(?:[\d,.]*\d)?)%?((?:[ -][a-z]+){1,3})")
_NO_LABEL = re.compile(
    r".(?:[a-z]{1,2}|and|the|for|are|she|that|from|with|times|each|per|was|than|then|but)\b"
)


@dataclass(frozen=True)
class Route:
    gold: float | None
    calculations: list[Calculation]
    lines: dict[Calculation, str]
    quantities: frozenset[float]
    """Every number that a right solution mentions or passes through."""
    expansions: dict[float, Sum]
    """Of each result."""
    question: str
    has_negatives: bool

    @cached_property
    def labels(self) -> dict[str, frozenset[str]]:
        return labels("\n".join([self.question, *self.lines.values()]))

    def has_part(self, expansion: Sum) -> bool:
        return any(is_part(expansion, whole) for whole in self.expansions.values())


@lru_cache(maxsize=1024)
def read_route(question: str, gold: str, solutions: tuple[str, ...]) -> Route:
    """Pool some right solutions."""
    target = value_of(gold)
    passed = set(quantities(gold))
    lines: dict[Calculation, str] = {}
    expansions: dict[float, Sum] = {}
    for solution in solutions:
        working = read_working(question, spelled_out(solution).split("\n"))
        passed.update(*working.mentions)
        own: dict[float, list[Sum]] = {}
        for calculation in working.calculations:
            tree = calculation.equation.tree
            passed.update(partial_results(tree))
            lines[calculation] = working.steps[calculation.step]
            expansion = expand(tree, partial(_take, own))
            own.setdefault(calculation.result, []).append(expansion)
        expansions = {result: sums[-1] for result, sums in own.items()} | expansions
    negatives = not lines or any(right.equation.value < 0 for right in lines)
    return Route(target, list(lines), lines, frozenset(passed), expansions, question, negatives)


def spelled_out(solution: str) -> str:
    """A solution that is one bare expression, as SVAMP's are, with a line for each operation."""
    if len(solution) > 200 or "\n" in solution.strip() or not (tree := lone_expression(solution)):
        return solution
    return _as_lines(tree) or solution


@lru_cache(maxsize=1024)
def guess_solution(question: str, gold: str) -> str | None:
    """One or two operations on the question's numbers that give the gold, if any do.

    Two are tried only where they leave out one number at most, since more would fit any gold.
    """
    target = value_of(gold)
    givens = [Leaf(n.value, n.start, n.end) for n in numbers(question) if n.value]
    if not target or len(givens) > _MAX_GIVENS:
        return None
    for a, b in permutations(givens, 2):
        for operator, value in _operations(key(a.number), key(b.number)):
            if abs(value - target) < 1e-6:
                return _as_lines(apply(operator, a, b))
    for a, b, c in permutations(givens, 3) if len(givens) < _MAX_GIVENS else ():
        pairs = _operations(key(a.number), key(b.number))
        for (first, inner), swap in product(pairs, (1, -1)):
            for second, value in _operations(*(inner, key(c.number))[::swap]):
                if inner > 0 and abs(value - target) < 1e-6:
                    try:
                        operands: tuple[Tree, Tree] = (apply(first, a, b), c)
                        return _as_lines(apply(second, *operands[::swap]))
                    except Incalculable:
                        return None
    return None


def overlap(a: frozenset[str], b: frozenset[str]) -> float:
    return len(a & b) / (len(a | b) or 1)


@lru_cache(maxsize=256)
def labels(text: str) -> dict[str, frozenset[str]]:
    """For each number that is followed by what it counts, the stems of those words."""
    found: dict[str, frozenset[str]] = {}
    for number, words in _LABELLED.findall(text.lower()):
        if (stems := topic(words)) and not _NO_LABEL.match(words):
            found[number] = found.get(number, stems) | stems
    return found


@lru_cache(maxsize=4096)
def topic(line: str) -> frozenset[str]:
    """The stems of the words that say what a line is about."""
    return frozenset(
        [word.rstrip("s")[:4] for word in _WORD.findall(line.lower()) if word not in _FILLER]
    )


def _take(results: dict[float, list[Sum]], value: float) -> Sum | None:
    """Two results with one value are taken in turn, as in 12 + 12."""
    sums = results.get(value)
    if sums:
        sums.insert(0, sums.pop())
    return sums[0] if sums else None


def _operations(a: float, b: float) -> list[tuple[str, float]]:
    return [("+", a + b), ("-", a - b), ("*", a * b), *([("/", a / b)] if b else [])]


def _as_lines(tree: Tree) -> str:
    lines = []
    for node in nodes(tree):
        flat = [o if isinstance(o, Leaf) else Leaf(o.value, 0, 0) for o in node.operands]
        lines.append(f"{render(apply(node.operator, *flat))} = {show(node.value)}")
    return "\n".join(lines)
