"""Find the problems that are an evaluation question in disguise.

A *copy* keeps the question's template, whatever happened to its numbers, names, order and
surroundings. A *rephrasing* keeps its meaning, and so most of its numbers and rare words. Neither
test looks at the other problems, so a ruling does not change as the corpus grows.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from corrigo.filters.languages import Reader
from corrigo.filters.overlap import Overlap, Terms
from corrigo.filters.wording import counted, is_filler, read_wording, statement
from corrigo.synth.embeddings import Encode, Vectors

# Pairs of a text and a question that are scored at once.
_PAIRS = 2_000_000
_LONG_WORDS = 120
_WINDOW_SENTENCES = 4


@dataclass(frozen=True, slots=True)
class Leak:
    question: int
    """Which evaluation question."""
    kind: str
    """repeats, copies or rephrases."""
    score: float
    """From 0 to 1. The tests were tuned to part at 0.5."""


@dataclass(frozen=True)
class Signals:
    cosine: Vectors
    numbers: Overlap
    names: Overlap
    words: Overlap
    shingles: Overlap


class Evaluation:
    """The questions that must not be trained on."""

    def __init__(self, questions: Sequence[str], encode: Encode) -> None:
        wordings = [read_wording(question) for question in questions]
        self._encode = Reader(encode).encode
        self._vectors = self._encode(questions)
        self._statements: dict[str, list[int]] = {}
        for at, question in enumerate(questions):
            self._statements.setdefault(statement(question), []).append(at)
        self._numbers = Terms([counted(w.numbers) for w in wordings], _usual_number)
        self._names = Terms([w.names for w in wordings], lambda _: 0.01)
        self._words = Terms([w.words for w in wordings], lambda _: 0.01)
        self._shingles = Terms([w.shingles() for w in wordings], _usual_shingle)

    def closest(self, problems: Sequence[str]) -> list[Leak]:
        """For each problem, the question that it most likely leaks."""
        best = [Leak(0, "rephrases", 0.0)] * len(problems)
        for owners, kind, odds in self._odds(problems):
            scores = _score(odds.max(axis=1))
            for at, question, score in zip(owners, odds.argmax(axis=1), scores, strict=True):
                if score >= best[at].score:
                    best[at] = Leak(int(question), kind, float(score))
        for at, problem in enumerate(problems):
            if same := self._statements.get(statement(problem)):
                best[at] = Leak(same[0], "repeats", 1.0)
        return best

    def leaked(self, problems: Sequence[str], least: float) -> set[int]:
        """The questions with a score of `least` or more. One problem may leak many."""
        found = {at for problem in problems for at in self._statements.get(statement(problem), ())}
        for _, _, odds in self._odds(problems):
            found.update(np.flatnonzero(_score(odds.max(axis=0)) >= least).tolist())
        return found

    def _odds(self, problems: Sequence[str]) -> Iterator[tuple[Sequence[int], str, Vectors]]:
        """Blocks of log-odds, passages by questions, with each passage's problem and the test."""
        parts = [(at, text) for at, problem in enumerate(problems) for text in _passages(problem)]
        vectors = self._encode([text for _, text in parts])
        step = max(_PAIRS // len(self._vectors), 16)
        for start in range(0, len(parts), step):
            owners, texts = zip(*parts[start : start + step], strict=True)
            signals = self.signals(texts, vectors[start : start + step])
            yield owners, "rephrases", _rephrasing(signals)
            yield owners, "copies", _copying(signals)

    def signals(self, texts: Sequence[str], vectors: Vectors) -> Signals:
        wordings = [read_wording(text) for text in texts]
        return Signals(
            vectors @ self._vectors.T,
            self._numbers.overlap([counted(w.numbers) for w in wordings]),
            self._names.overlap([w.names for w in wordings]),
            self._words.overlap([w.words for w in wordings]),
            self._shingles.overlap([w.shingles() for w in wordings]),
        )


def _score(odds: Vectors) -> "np.typing.NDArray[np.float64]":
    chances = (1 + np.tanh(odds.astype(np.float64) / 2)) / 2
    return np.asarray(chances.round(3))


def _rephrasing(signals: Signals) -> Vectors:
    """Log-odds. The weights are rounded from logistic fits to every other row of GSM8K."""
    numbers, words, names = signals.numbers, signals.words, signals.names.dice()
    rare_words, rare_numbers = np.minimum(words.shared / 30, 1), np.minimum(numbers.shared / 12, 1)
    agreement = numbers.of_question() + numbers.of_text()
    # A text with no words of its own, that is still no copy, is another problem on the same topic.
    sibling = words.of_text()
    same_numbers = 16.9 * signals.cosine + 11.5 * agreement + 2.3 * rare_numbers - 36.2
    same_numbers += 3.3 * words.of_question() + 5.1 * rare_words + 3 * names - 4.7 * sibling
    other_numbers = 34.6 * signals.cosine + 4.8 * rare_words + 4.1 * names - 7.4 * sibling - 32.9
    # Where the model reads only one of the two, or neither, the numbers must all be the same.
    unread = (signals.cosine == 0) & (numbers.dice() >= 0.85) & (numbers.shared >= 7)
    by_words = np.where(unread, 15 * (words.dice() - 0.5), -30)
    odds: Vectors = np.maximum(np.maximum(same_numbers, other_numbers), by_words)
    return odds


def _copying(signals: Signals) -> Vectors:
    """Log-odds, from the share of a template and of its words that turn up in the other text."""
    shingles, words, numbers = signals.shingles, signals.words, signals.numbers
    # A short or plain template turns up by chance: it must be the whole text, or have its numbers.
    long = shingles.shared >= np.where(words.shared >= 16, 45, 90)
    whole = (shingles.shared >= 14) & (shingles.dice() >= 0.85)
    with_numbers = (shingles.shared + numbers.shared >= 10) & (numbers.lacking() <= 0.1)
    holds_question = 1 - np.maximum(shingles.lacking() - 0.1, words.lacking())
    # The more text is the same, the more of it may differ.
    holds_question += ((shingles.shared - 100) / 1000).clip(0, 0.15)
    holds_question *= long | whole | with_numbers
    # The evaluation set may be the one that wraps its questions in a longer prompt.
    held = np.minimum(shingles.of_text(), words.of_text()) * (long & (numbers.of_text() >= 0.8))
    odds: Vectors = 30 * (np.maximum(holds_question, held) - 0.85)
    return odds


def _passages(problem: str) -> Iterator[str]:
    """The problem, and each part that could be a question hidden in a longer prompt."""
    yield problem
    paragraphs = re.split(r"\n\s*\n", problem)
    for paragraph in paragraphs:
        words = len(paragraph.split())
        if len(paragraphs) > 1 and words >= 8:
            yield paragraph.strip()
        if words > _LONG_WORDS:
            sentences = re.split(r"(?<=[.?!])\s+", paragraph)
            for start in range(0, len(sentences) - 2, 2):
                yield " ".join(sentences[start : start + _WINDOW_SENTENCES])


def _usual_number(value: str) -> float:
    """Roughly the share of questions that hold a number: small and round ones are common."""
    value = value.strip()
    digits = value.rstrip("0")
    if not digits.isdigit():
        return 0.03
    return 0.5 / max(int(digits[:6]), 2) / (len(value) - len(digits) + 1)


def _usual_shingle(shingle: str) -> float:
    return 0.3 if all(map(is_filler, shingle.split())) else 0.01
