"""Find the LaTeX in a text. Most dollar signs in a word problem are money, and start no formula."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# The converter recurses, so length also bounds its stack.
_LONGEST = 1000
_BODY = rf".{{1,{_LONGEST}}}?"
_NEXT = re.compile(
    rf"""
      ```.*?(?:```|\Z) | `[^`\n]+` | \\[\\$]
    | \$\$(?P<display>{_BODY})\$\$(?!\d)
    | \\\[(?P<bracketed>{_BODY})\\\]
    | (?P<environment>\\begin\{{(?P<name>[a-z]+\*?)\}}{_BODY}\\end\{{(?P=name)\}})
    | \\\((?P<inline>{_BODY})\\\)
    | (?<![0-9A-Za-z])\$(?P<dollars>(?:\\[^\n]|[^$\\\n]){{1,{_LONGEST}}})\$(?!\.?\d)
    | (?P<box>\\boxed\{{)
    """,
    re.S | re.X,
)
_MARKUP = re.compile(r"\\(?:text[a-z]*|mbox|math[a-z]+|operatorname)\s*\{[^{}]*\}|\\[A-Za-z]+")
_PROSE = re.compile(r"[\w,.;%]\s+[A-Za-z]{2,}\b|\b[A-Za-z]{3,}\s+\w|<<|>>")
_UNFINISHED = re.compile(r"(?<![\\^_])[-+*/=×÷(\[–]\s*$")
_BRACE = re.compile(r"\\.|[{}]", re.S)


@dataclass(frozen=True, slots=True)
class Formula:
    source: str
    """As it stands in the text, with its delimiters."""
    latex: str
    display: bool


def split_formulas(text: str) -> Iterator[str | Formula]:
    """The text in order, as plain stretches and formulas. Code holds no formula."""
    done = at = 0
    while match := _NEXT.search(text, at):
        if match.lastgroup is None:
            at = match.end()
        elif formula := _formula(text, match):
            yield from (text[done : match.start()], formula)
            done = at = match.start() + len(formula.source)
        else:
            at = match.start() + 1
    yield text[done:]


def _formula(text: str, match: re.Match[str]) -> Formula | None:
    kind = match.lastgroup
    assert kind is not None
    if kind == "box":
        return _box(text[match.start() : match.start() + _LONGEST])
    before = text[max(match.start() - 2, 0) : match.start()]
    if kind == "dollars" and _is_money(match[kind], before):
        return None
    return Formula(match[0], match[kind], kind in ("display", "bracketed", "environment"))


def _is_money(between: str, before: str) -> bool:
    """Whether two dollar signs belong to amounts, as in `$5 and $6`, `$2*3=$x` or `5 $ + 6 $`."""
    bare, padded = _MARKUP.sub("#", between), between[0].isspace()
    oddly_spaced = padded != between[-1].isspace() or (padded and before[:1].isdigit())
    if oddly_spaced and bare == between:
        return True
    return bool(between.isspace() or _PROSE.search(bare) or _UNFINISHED.search(bare))


def _box(text: str) -> Formula | None:
    """Models often box an answer outside any delimiters."""
    depth = 0
    for brace in _BRACE.finditer(text):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if brace[0] == "}" and not depth:
            return Formula(text[: brace.end()], text[: brace.end()], False)
    return None
