"""Split a response into steps. The steps join back to the response, character for character."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise

from corrigo.storage import spans

# A paragraph longer than this, as thinking blocks have, is cut between its sentences.
_LONG_LINE = 280
_SHORT_SENTENCES = 120
# A line that only begins as a heading is cut like any other from here on.
_LONGEST_TITLE = 1_000

# The bounds keep an opener that is never closed from costing a scan of the whole text.
_UNBREAKABLE = re.compile(
    r"""(?=[`~<\\$]) (?:
      (?P<fence>`{3,}|~{3,}) .*? (?:(?P=fence)|\Z)
    | <(?P<tag>tool_call|tool_response|code)> .*? (?:</(?P=tag)>|\Z)
    | \\begin\{(?P<environment>[A-Za-z]+\*?)\} .{0,6000}? \\end\{(?P=environment)\}
    | \\\\ | \\\$
    | \\\[ (?:(?!(?<!\\)\\\[).){0,6000}? \\\]
    | \\\( (?:(?!(?<!\\)\\\().){0,2000}? \\\)
    | \$\$ .{1,6000}? \$\$
    | \\(?:boxed|text|fbox) \{ (?:[^{}]|\{[^{}]*\}){0,1000} \}
    | `[^`\n]{1,500}`
    | << [^<>\n]{1,200} >>
    # Between two dollar signs lies mathematics, unless they are the signs of two prices.
    | \$ (?!<<|\s?\d[\d,.]*[.,;:!?)]?\s+[A-Za-z]{2})
      (?:[^$\n\\]|\\.|\n(?!\s*\n)){1,600} \$ (?!<<|\s?\.?\d)
    )""",
    re.VERBOSE | re.DOTALL,
)
_LINE = re.compile(r"\S[^\n]*")
# A pattern that opens with one set of characters is searched for several times as fast.
_SENTENCE_END = re.compile(
    r"""[.!?。！？](?:(?<=[.!?])["')*]*[ \t]+(?=[A-Z$\d\\*(])|(?<![.!?])[ \t]*(?=\S))"""
)
_NO_SENTENCE = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|St|Jr|Sr|Prof|Mt|No|Rs|Eq|Fig|vs|approx|e\.g|i\.e|[A-Z])"
    r"|(?:^|[.:!?]\s)[#*\s]*(?:Step\s)?\d{1,2}|\.)\.$"
)
_INLINE_ITEM = re.compile(r"(?<=\S)[ \t]+(?=(?:\*\*)?Step \d+[:.])")
_ITEM = re.compile(r"(?:#+\s|(?:\*\*)?(?:Step\s*\d+|\d{1,2}[.)](?:\s|\*\*)))", re.IGNORECASE)
_TITLE = re.compile(
    r"#{1,6}\s+[^-$\\\d\s].*|#{1,6}\s+\d+[.)]\s.*|(?:\d+[.)]\s*|[-*]\s+)?\*\*[^*=]+\*\*"
    rf"|(?:Step\s*)?\d+[.:)]|{spans.OPENS}"
)
_CARRIES_ON = re.compile(
    rf"[=≈⇒→×÷+]|\\\[|\$\$|\\begin|\\\(\s*=|```|~~~|{spans.CLOSES}|[-*_]{{3,}}\s*$"
)
_CLOSES_DISPLAY = ("\\]", "$$")


def split_steps(text: str) -> tuple[str, ...]:
    """A step is a line, list item or short run of sentences, with its trailing whitespace.

    A heading or lead-in stays with what it introduces, displayed mathematics with the words
    before it, and nothing is cut inside LaTeX or code.
    """
    if not text:
        return ()
    whole = _Unbreakable(text)
    lines = _lines(text, whole)
    cuts = [0]
    # What is indented under a list item is part of it, until the item has done a calculation.
    margin = math.inf
    for previous, line in zip([None, *lines], lines, strict=False):
        line_start = text.rfind("\n", 0, line[0]) + 1
        indent = line[0] - line_start
        if previous is None:
            margin = indent
        elif not _belongs_to_last_step(text[slice(*previous)], text[slice(*line)], indent > margin):
            cuts.append(line_start)
            margin = indent
        if text.count("=", *line):
            margin = math.inf
        if len(lines) == 1 or line[1] - line[0] > _LONG_LINE or text.count("=", *line) > 1:
            cuts.extend(_sentence_cuts(text, line, whole, alone=len(lines) == 1))
    return tuple(text[start:end] for start, end in pairwise([*cuts, len(text)]))


class _Unbreakable:
    """The stretches of LaTeX and code. `position in` it if a cut there would break one."""

    def __init__(self, text: str) -> None:
        found = [match.span() for match in _UNBREAKABLE.finditer(text)]
        self._starts, self._ends = [s for s, _ in found], [e for _, e in found]

    def __contains__(self, position: int) -> bool:
        index = bisect_right(self._starts, position - 1) - 1
        return index >= 0 and position < self._ends[index]


def _lines(text: str, whole: _Unbreakable) -> list[tuple[int, int]]:
    lines: list[tuple[int, int]] = []
    for match in _LINE.finditer(text):
        start, end = match.start(), match.start() + len(match[0].rstrip())
        if lines and start in whole:
            start = lines.pop()[0]
        lines.append((start, end))
    return lines


def _belongs_to_last_step(before: str, this: str, indented: bool) -> bool:
    if _TITLE.fullmatch(before) or before.rstrip("*").endswith((":", "：", "=")):
        return True
    if _ITEM.match(this):
        return False
    if _CARRIES_ON.match(this):
        # Each display in a run of them is a step; so is a block of code after another.
        return not (before.endswith((*_CLOSES_DISPLAY, "```")) and this.startswith(("\\", "$$")))
    return indented or (this[0].islower() and before.endswith((",", *_CLOSES_DISPLAY)))


def _sentence_cuts(
    text: str, line: tuple[int, int], whole: _Unbreakable, *, alone: bool
) -> Iterator[int]:
    start, end = line
    long = end - start > _LONG_LINE
    ends = {
        match.end()
        for match in _SENTENCE_END.finditer(text, start, end)
        if not _NO_SENTENCE.search(text[max(start, match.start() - 12) : match.start() + 1])
    }
    if text.count("Step ", start, end):
        ends.update(match.end() for match in _INLINE_ITEM.finditer(text, start, end))
    for cut in sorted(ends):
        if cut in whole or (
            cut - start <= _LONGEST_TITLE and _TITLE.fullmatch(text[start:cut].strip())
        ):
            continue
        calculates = "=" in text[start:cut]
        if long:
            due = calculates or cut - start >= _SHORT_SENTENCES
        else:
            due = alone or (calculates and text.find("=", cut, end) >= 0)
        if due:
            yield cut
            start = cut
