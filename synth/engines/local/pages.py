"""Which page of the attention cache holds which tokens.

Pages form a tree, each hanging from the page before it in its text. Rows that start alike share
pages, and a finished row's pages stay until they are needed, for whoever continues its text.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

PAGE = 64
"""Tokens to a page. Smaller pages waste less memory and take longer to score."""

# Memory is only claimed when a page is first written, so idle pages beyond this number are
# reused before new ones are touched.
_MOST_IDLE = 128


@dataclass(eq=False, slots=True)
class Page:
    index: int
    parent: "Page | None" = None
    tokens: list[int] = field(default_factory=list)
    """Those whose keys and values are in the cache."""
    children: list["Page"] = field(default_factory=list)
    users: int = 1


@dataclass(frozen=True, slots=True)
class Match:
    """The longest cached start of some tokens: whole pages, and the beginning of one more."""

    whole: list[Page]
    partial: Page | None
    length: int


class Pages:
    def __init__(self, count: int) -> None:
        self._root = Page(-1)
        self._count, self._touched = count, 0
        # Oldest first. A page goes idle after its children, so the oldest is always a leaf.
        self._idle: dict[Page, None] = {}

    @property
    def free(self) -> int:
        return self._count - self._touched + len(self._idle)

    def match(self, tokens: list[int]) -> Match:
        whole: list[Page] = []
        page = self._root
        while True:
            wanted = tokens[len(whole) * PAGE :][:PAGE]
            best = max(page.children, key=lambda c: common_length(c.tokens, wanted), default=None)
            length = common_length(best.tokens, wanted) if best else 0
            if best is None or length < PAGE:
                return Match(whole, best if length else None, len(whole) * PAGE + length)
            whole.append(page := best)

    def share(self, pages: list[Page]) -> None:
        for page in pages:
            page.users += 1
            self._idle.pop(page, None)

    def extend(self, pages: list[Page]) -> None:
        """Add an empty page to a row's pages. One must be free."""
        if self._touched < self._count and len(self._idle) <= _MOST_IDLE:
            index, self._touched = self._touched, self._touched + 1
        else:
            oldest = next(iter(self._idle))
            del self._idle[oldest]
            assert oldest.parent is not None and not oldest.children
            oldest.parent.children.remove(oldest)
            index = oldest.index
        parent = pages[-1] if pages else self._root
        pages.append(Page(index, parent))
        parent.children.append(pages[-1])

    def release(self, pages: list[Page]) -> None:
        while pages:
            page = pages.pop()
            page.users -= 1
            if not page.users:
                self._idle[page] = None


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


def common_length(first: Sequence[object], second: Sequence[object]) -> int:
    if first == second:
        return len(first)
    for length, (a, b) in enumerate(zip(first, second, strict=False)):
        if a != b:
            return length
    return min(len(first), len(second))
