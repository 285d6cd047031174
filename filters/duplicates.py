"""Duplicates: problems that ask the same thing about the same numbers, with the same gold.

Rows come in order of seniority, and those from `start` on are ruled on. A likeness of text alone
proves little, since one changed number or word makes another problem.
"""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from corrigo.filters.families import first_linked, links_between
from corrigo.filters.formulas import same_formulas
from corrigo.filters.minhash import Sketches, overlapping_pairs
from corrigo.filters.settings import ScreenSettings
from corrigo.filters.wording import letters, read_wording, statement
from corrigo.synth.embeddings import Vectors
from corrigo.synth.neighbours import similar_pairs

SameGold = Callable[[str, str], bool]

# A question that stands with thousands of golds ("See the figure.") is not compared with them all.
_MOST_RIVALS = 20
_LONG_PREAMBLE = 600
_ASKS = {
    "difference": re.compile(r"\b(?:than|difference)\b"),
    "sum": re.compile(r"\b(?:in all|total|altogether|together|combined|sum)\b"),
    "rest": re.compile(r"\b(?:left|remain\w*)\b"),
    "product": re.compile(r"\bproduct\b"),
    "most": re.compile(r"\b(?:maximum|largest|greatest)\b"),
    "least": re.compile(r"\b(?:minimum|smallest)\b"),
    "area": re.compile(r"\barea\b"),
    "perimeter": re.compile(r"\b(?:perimeter|circumference)\b"),
}
_wording = functools.lru_cache(4096)(read_wording)


@dataclass(frozen=True, slots=True)
class Entry:
    id: str
    question: str
    answer: str
    spec: str | None = None
    """A hash of it. Problems with different specs are never duplicates."""


@dataclass(frozen=True, slots=True)
class Match:
    row: int
    original: int
    kind: str
    """exact_duplicate, near_duplicate, semantic_duplicate or conflicting_gold."""
    score: float


def exact_matches(entries: Sequence[Entry], start: int, same_gold: SameGold) -> Iterator[Match]:
    """Rows that repeat an earlier question, but for case, spaces and punctuation."""
    groups: dict[str, list[int]] = {}
    for row, entry in enumerate(entries):
        group = groups.setdefault(letters(entry.question) + (entry.spec or ""), [])
        rivals = [(at, entries[at]) for at in group[:_MOST_RIVALS]] if row >= start else []
        twins = (
            at
            for at, rival in rivals
            if same_gold(rival.answer, entry.answer) and _ask_alike(rival.question, entry.question)
        )
        if (twin := next(twins, None)) is not None:
            yield Match(row, twin, "exact_duplicate", 1.0)
            continue
        group.append(row)
        for at, rival in rivals:
            if statement(rival.question) == statement(entry.question):
                yield Match(row, at, "conflicting_gold", 1.0)
                break


def inexact_matches(
    entries: Sequence[Entry],
    start: int,
    sketches: Sketches,
    vectors: "Vectors | None",
    settings: ScreenSettings,
    same_gold: SameGold,
) -> Iterator[Match]:
    """Rows that repeat an earlier one with small edits, other names or in other words."""
    links = [
        match
        for match in _candidates(start, sketches, vectors, settings)
        if entries[match.original].spec == entries[match.row].spec
        and _ask_alike(entries[match.original].question, entries[match.row].question)
        and not _turn_on_a_word(entries[match.original], entries[match.row])
        and same_gold(entries[match.original].answer, entries[match.row].answer)
    ]
    firsts = first_linked(len(entries), links_between([(m.original, m.row) for m in links]))

    def stays(row: int) -> bool:
        return row < start or firsts[row] == row

    best: dict[int, Match] = {}
    # A link to a row that stays explains a drop best. Failing that, the group's first row is named.
    for link in sorted(links, key=lambda m: (not stays(m.original), m.kind, -m.score, m.original)):
        for row, other in ((link.row, link.original), (link.original, link.row)):
            if not stays(row):
                original = other if stays(other) else int(firsts[row])
                best.setdefault(row, Match(row, original, link.kind, link.score))
    yield from best.values()


def _candidates(
    start: int, sketches: Sketches, vectors: "Vectors | None", settings: ScreenSettings
) -> Iterator[Match]:
    near = overlapping_pairs(sketches.templates, settings.near, within=sketches.numbers)
    for earlier, later, score in zip(near.earlier, near.later, near.scores, strict=True):
        if later >= start:
            yield Match(int(later), int(earlier), "near_duplicate", float(score))
    if vectors is None or settings.semantic is None:
        return
    # Among all rows, a problem's nearest neighbours could be its family and hide its duplicate.
    order = np.argsort(sketches.numbers, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(sketches.numbers[order])) + 1):
        if len(rows) > 1:
            rows = rows[vectors[rows].any(axis=1)]
        if len(rows) > 1 and rows[-1] >= start:
            held = int(np.searchsorted(rows, start))
            pairs = similar_pairs(vectors[rows], settings.semantic, held)
            for earlier, later, score in zip(pairs.earlier, pairs.later, pairs.scores, strict=True):
                yield Match(
                    int(rows[later]), int(rows[earlier]), "semantic_duplicate", float(score)
                )


def _ask_alike(one: str, other: str) -> bool:
    """False where two questions visibly ask for different things, whatever their golds."""
    for read in (_signs, _asks):
        first, second = read(one), read(other)
        if first and second and not (first <= second or second <= first):
            return False
    if not same_formulas(one, other):
        return False
    # After a long shared preamble the questions are a small part of the text, so they are compared.
    unequal = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    shared = next(unequal, min(len(one), len(other)))
    if shared < _LONG_PREAMBLE:
        return True
    first, second = (_wording(text[shared:]).words for text in (one, other))
    return 2 * len(first & second) >= min(len(first), len(second))


def _turn_on_a_word(one: Entry, other: Entry) -> bool:
    """Whether a word or two is swapped, under a gold such as "yes" or "B" that agrees by chance."""
    if re.search(r"\d", one.answer):
        return False
    first, second = _wording(one.question).words, _wording(other.question).words
    return 0 < len(first - second) <= 2 and 0 < len(second - first) <= 2


def _signs(question: str) -> frozenset[str]:
    return frozenset("+-*/^<>≤≥").intersection(_wording(question).template)


def _asks(question: str) -> frozenset[str]:
    last = re.split(r"[.!?]\s+(?=\S)", question.lower())[-1]
    return frozenset(name for name, cue in _ASKS.items() if cue.search(last))
