"""What later code needs from a call that is being removed, found by reading and never by running.

A cell that fails has run up to its failing line, and a retry often builds on that.
"""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from corrigo.synth.tasks.trace import STOPPED, Exchange
from corrigo.synth.tools.failures import COLOURS
from corrigo.synth.tools.rollback.names import Names, names_of

# The first frame that is the cell's own: IPython's, old and new, then plain Python's.
_FAILING_LINE = re.compile(
    r'Cell In ?\[\d*\], line (\d+)|^-+> (\d+) |File "[^"]*", line (\d+)', re.MULTILINE
)
_FAILED_IMPORT = re.compile("ImportError|ModuleNotFoundError")


@dataclass(frozen=True)
class Entangled:
    """Later code needs something that cannot be taken out of the failed call."""

    reason: str


@dataclass(frozen=True)
class _Statement:
    source: str
    names: Names
    node: ast.stmt
    ran: bool | None = True
    """False if it raised, and None if the traceback does not tell."""


def carried(
    before: Sequence[Exchange], failed: Sequence[Exchange], later: Iterable[Exchange]
) -> list[str] | Entangled:
    """The statements of the failed calls that the later ones rest on, in their order."""
    following = [statement for exchange in later for statement in _that_ran(exchange)]
    needed = _inputs(following)
    functions = [
        statement
        for exchange in before
        for statement in _that_ran(exchange)
        if isinstance(statement.node, ast.FunctionDef | ast.ClassDef)
    ]
    repeated = {ast.dump(statement.node) for statement in following}
    kept: list[str] = []
    for statement in reversed([s for exchange in failed for s in _that_ran(exchange)]):
        for function in reversed(functions):
            if function.names.writes & needed:
                needed |= function.names.reads
        names = statement.names
        wanted = sorted(names.writes & needed)
        if not wanted and not (names.acts and ast.dump(statement.node) not in repeated):
            continue
        what = f"`{wanted[0]}`" if wanted else f"`{statement.source.splitlines()[-1].strip()}`"
        # A statement that raised has changed nothing, unless it has others inside it.
        if statement.ran is False and not hasattr(statement.node, "body"):
            continue
        if not statement.ran:
            return Entangled(f"later code rests on {what}, which the failed call left unfinished")
        if names.prints:
            return Entangled(
                f"later code rests on {what}, which the failed call made as it printed"
            )
        kept.insert(0, statement.source)
        needed = (needed - names.defines) | names.reads
    return kept


def _inputs(statements: Iterable[_Statement]) -> set[str]:
    needed: set[str] = set()
    defined: set[str] = set()
    for statement in statements:
        needed |= statement.names.reads - defined
        defined |= statement.names.defines if statement.ran else set()
    return needed


def _that_ran(exchange: Exchange) -> Iterator[_Statement]:
    """The statements that were started, or may have been."""
    code = exchange.code.replace("\r\n", "\n")
    if STOPPED in exchange.output:
        return
    body, failing = _parsed(code), None
    if exchange.failed and (place := _FAILING_LINE.search(COLOURS.sub("", exchange.output))):
        failing = _failing_line(code, int(next(filter(None, place.groups()))), exchange.output)
    for node in body:
        ran: bool | None = True
        if exchange.failed and failing is None:
            imports = isinstance(node, ast.Import | ast.ImportFrom)
            ran = True if imports and not _FAILED_IMPORT.search(exchange.output) else None
        elif failing is not None and node.lineno > failing:
            return
        elif failing is not None and failing <= (node.end_lineno or node.lineno):
            ran = False
        yield _Statement(_source(code, node), names_of(node), node, ran)


def _failing_line(code: str, number: int, output: str) -> int | None:
    """The traceback's line, if it is one of this code: a harness may have put lines before it."""
    output = COLOURS.sub("", output)
    lines, shown = code.split("\n"), "".join(output.split())
    if 0 < number <= len(lines) and (line := "".join(lines[number - 1].split())) and line in shown:
        return number
    quoted = [n for n, line in enumerate(lines, 1) if line.strip() and line.strip() in output]
    return quoted[0] if len(quoted) == 1 else None


def _parsed(code: str) -> list[ast.stmt]:
    """Nothing of a cell that does not parse has run. IPython's own commands are passed over."""
    for text in (code, re.sub(r"(?m)^[%!].*", "", code)):
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(text).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
    return []


def _source(code: str, node: ast.stmt) -> str:
    """A statement with its decorators and the comment above it."""
    lines = code.split("\n")
    first = min([node.lineno, *(d.lineno for d in getattr(node, "decorator_list", ()))]) - 1
    while first and lines[first - 1].startswith("#") and not node.col_offset:
        first -= 1
    return "\n".join([*lines[first : node.lineno - 1], ast.get_source_segment(code, node) or ""])
