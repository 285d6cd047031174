"""Find `\\boxed{...}` in text, in one pass however the braces nest."""

import re
from dataclasses import dataclass

_OPENING = r"\\(?:boxed|fbox|framebox)(?![a-zA-Z])"
_TOKEN = re.compile(
    rf"(?P<box>{_OPENING}\s{{0,8}}\{{)"
    rf"|{_OPENING} {{1,8}}(?P<bare>[^\s${{}}]{{1,200}})|\\[\\{{}}]|[{{}}]"
)
_FIRST = re.compile(_OPENING)


@dataclass(frozen=True, slots=True)
class Box:
    start: int
    end: int
    content: str


def boxes(text: str) -> list[Box]:
    """The closed boxes, in order. Of a box inside a box, only the outer one is listed."""
    first = _FIRST.search(text)
    if first is None:
        return []
    spans: list[tuple[int, int, int, int]] = []
    open_braces: list[re.Match[str]] = []
    for token in _TOKEN.finditer(text, first.start()):
        if token["bare"]:
            spans.append((token.start(), token.end(), *token.span("bare")))
        elif token["box"] or token[0] == "{":
            open_braces.append(token)
        elif token[0] == "}" and open_braces and (opening := open_braces.pop())["box"]:
            while spans and spans[-1][0] > opening.start():
                spans.pop()
            spans.append((opening.start(), token.end(), opening.end(), token.start()))
    return [Box(start, end, text[left:right].strip()) for start, end, left, right in spans]


def last_box(text: str) -> str | None:
    """What the last box that is not empty holds."""
    return next((box.content for box in reversed(boxes(text)) if box.content), None)
