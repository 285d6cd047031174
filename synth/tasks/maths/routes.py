"""What is known of the ways from a question's numbers to its gold."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache, partial
from itertools import permutations, product

from corrigo.storage import spans
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.segments import Origin
from corrigo.synth.corrections.routes import Route
from corrigo.synth.corrections.style import ANSWER_LINE, MARKER, without_annotations
from corrigo.synth.steps import split_steps
from corrigo.synth.tasks.maths.equations import Equation, equations, numbers, show
from corrigo.synth.tasks.maths.equations.reader import lone_expression
from corrigo.synth.tasks.maths.equations.trees import (
    Incalculable,
    Leaf,
    Tree,
    apply,
    leaves,
    nodes,
    render,
)
from corrigo.synth.tasks.maths.locate.expansion import Sum, expand, is_part
from corrigo.synth.tasks.maths.repair.operations import circular
from corrigo.synth.tasks.maths.working import (
    Calculation,
    key,
    partial_results,
    quantities,
    read_working,
    value_of,
)

_MAX_GIVENS = 5
_BARE_ANSWER = 60
_DRAWING = re.compile(r"\[asy\].*?\[/asy\]\s*", re.DOTALL)
_DEFINITION = re.compile(r"\b[Ll]et(?:'s (?:say|call|assume))? \W{0,2}[A-Za-z]\b")
_WORD = re.compile(r"[a-z]{3,}")
_FILLER = re.compile(
    "the|and|that|this|for|with|are|was|were|has|have|had|will|would|then|there|they|their|his|her"
    "|she|since|therefore|thus|which|from|number|amount|find|need|can|its|into"
)
_LABELLED = re.compile(r"(\d(?:[\d,.]*\d)?)%?((?:[ -][a-z]+){1,3})")
_NO_LABEL = re.compile(
    r".(?:[a-z]{1,2}|and|the|for|are|she|that|from|with|times|each|per|was|than|then|but)\b"
)


@dataclass(frozen=True)
class WorkedRoute(Route):
    """Its steps are bare of markers and answer lines, and each but the last ones calculates."""

    @cached_property
    def equations(self) -> tuple[Equation, ...]:
        return tuple(equation for found in self._by_step for equation in found)

    @cached_property
    def _by_step(self) -> tuple[list[Equation], ...]:
        return tuple(map(equations, self.steps))

    @cached_property
    def results(self) -> frozenset[Fraction]:
        return frozenset(equation.value for equation in self.equations)

    @cached_property
    def values(self) -> frozenset[Fraction]:
        """Every number on the route."""
        return self.results | {n.value for step in self.steps for n in numbers(step)}

    def after(self, prefix: str) -> tuple[str, ...]:
        done: dict[Fraction, list[Equation]] = defaultdict(list)
        for equation in equations(prefix):
            if equation.holds:
                done[equation.value].append(equation)
        unwritten = super().after(prefix)

        def taken(step: str, found: list[Equation]) -> bool:
            if step not in unwritten:
                return True
            reached = all(
                any(self._repeats(due, made) for made in done[due.value]) for due in found
            )
            return bool(found) and reached and not _DEFINITION.search(step)

        pairs = zip(self.steps, self._by_step, strict=True)
        return tuple(step for step, found in pairs if not taken(step, found))

    def _repeats(self, due: Equation, made: Equation) -> bool:
        """Equal results may be chance, so one number must be shared, and in the last step all."""
        used, also_used = ({leaf.value for leaf in leaves(e.tree)} for e in (due, made))
        is_last = due is self.equations[-1]
        return used == also_used if is_last else bool(used & also_used)


def worked_routes(
    reference: str | None, siblings: Iterable[Attempt], gold: Fraction | None
) -> tuple[WorkedRoute, ...]:
    """The solutions that hold no false equation, less the siblings that may have been lucky."""
    routes = [_route(reference or "", Origin.REFERENCE, None)]
    routes += [_route(s.response, Origin.POLICY, s.id) for s in siblings if not s.turns]
    routes = [r for r in routes if r.steps and all(equation.holds for equation in r.equations)]
    calculable = any(gold in route.results for route in routes)

    def shows_working(route: WorkedRoute) -> bool:
        if circular(route.equations, gold):
            return False
        return gold in route.results if calculable else len(" ".join(route.steps)) > _BARE_ANSWER

    return tuple(route for route in routes if not route.sibling_id or shows_working(route))


# A problem's cases share their routes.
@lru_cache(maxsize=2048)
def _route(solution: str, origin: Origin, sibling_id: str | None) -> WorkedRoute:
    solution = _DRAWING.sub("", solution)
    summary = spans.after_thought(solution)
    text = summary if "=" in summary else spans.untagged(solution)
    text = ANSWER_LINE.sub(lambda line: line[0] * ("=" in line[0]), without_annotations(text))
    steps: list[str] = []
    lead_in = ""
    for step in split_steps(text):
        lead_in += MARKER.sub("", step, count=1)
        if "=" in step or equations(step):
            steps.append(lead_in.strip())
            lead_in = ""
    return WorkedRoute(tuple(filter(None, (*steps, lead_in.strip()))), origin, sibling_id)


@dataclass(frozen=True)
class Ways:
    """The right solutions pooled, for a locator to hold an attempt against."""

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
def read_ways(question: str, gold: str, solutions: tuple[str, ...]) -> Ways:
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
    return Ways(target, list(lines), lines, frozenset(passed), expansions, question, negatives)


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
        [
            word.rstrip("s")[:4]
            for word in _WORD.findall(line.lower())
            if not _FILLER.fullmatch(word)
        ]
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
