"""Calculations told as a sentence: `subtracting 3 from 10 gives 7`."""

import re
from collections.abc import Iterator

from corrigo.synth.numerals import DIGITS, parse_digits
from corrigo.synth.tasks.maths.equations.trees import Incalculable, Leaf, Node, apply

_UNIT = r"(?: (?!and |to |by |from |is |we |times |more |less |of )[a-z]+){0,2}"
_TOLD = re.compile(
    rf"""(?P<verb>[Aa]dd|[Ss]ubtract|[Mm]ultiply|[Dd]ivid|sum|product)(?:e|ing|\ of)?
    \ \$?(?P<first>{DIGITS})(?-x:{_UNIT})\ (?P<link>and|to|from|by)
    \ \$?(?P<second>{DIGITS})(?-x:{_UNIT}),?
    \ (?:to\ get|(?:and\ )?we\ get|(?:which\ )?(?:gives(?:\ us)?|is|equals)|giving(?:\ us)?)
    \ \$?(?P<result>{DIGITS})(?!\ ?[-+*/×x%^=:]\W|[-+*/^%:]|\w|\ (?:times|more|less|\d))""",
    re.VERBOSE,
)
_OPERATORS = {
    ("add", "and"): "+",
    ("add", "to"): "+",
    ("sum", "and"): "+",
    ("subtract", "from"): "-",
    ("multiply", "by"): "*",
    ("multiply", "and"): "*",
    ("product", "and"): "*",
    ("divid", "by"): "/",
}


def told_calculations(text: str) -> Iterator[tuple[int, int, Node, Leaf]]:
    """Where each calculation's words start and end, the calculation, and its stated result."""
    for match in _TOLD.finditer(text) if _may_tell(text) else ():
        operator = _OPERATORS.get((match["verb"].lower(), match["link"]))
        first, second, result = (
            Leaf(parse_digits(match[name]), *match.span(name))
            for name in ("first", "second", "result")
        )
        if operator:
            try:
                tree = apply(operator, *((second, first) if operator == "-" else (first, second)))
            except Incalculable:
                continue
            yield match.start(), second.end, tree, result


def _may_tell(text: str) -> bool:
    return any(verb in text for verb in ("dd", "ubtract", "ultiply", "ivid", "sum of", "product"))
