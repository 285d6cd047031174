"""How much of two texts' terms is the same, with rare terms counting for more."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from corrigo.synth.embeddings import Vectors

# A handful of questions cannot say what is rare, so a term's usual share counts as this many more.
_PRIOR_QUESTIONS = 100


@dataclass(frozen=True)
class Overlap:
    """Weights of terms: those that each text (row) shares with each question, and their own."""

    shared: Vectors
    text: Vectors
    question: Vectors

    def dice(self) -> Vectors:
        dice: Vectors = (self.shared + self.shared) / (self.text + self.question + 1)
        return dice

    def of_question(self) -> Vectors:
        """The share of the question that the text holds: a half if it has no such terms."""
        return (self.shared + 0.5) / (self.question + 1)

    def lacking(self) -> Vectors:
        """The share of the question that the text does not hold: none if it has no such terms."""
        return (self.question - self.shared) / (self.question + 1)

    def of_text(self) -> Vectors:
        return (self.shared + 0.5) / (self.text + 1)


class Terms:
    """One kind of term in the evaluation questions, each weighted by its rarity there."""

    def __init__(self, questions: Sequence[Collection[str]], usual: Callable[[str], float]) -> None:
        self._counts = Counter(term for terms in questions for term in terms)
        self._questions, self._usual = len(questions), usual
        self._columns = {term: column for column, term in enumerate(sorted(self._counts))}
        self._weights = np.array([self._weigh(term) for term in self._columns], np.float32)
        self._held = (self._matrix(questions) * self._weights).T.tocsr()
        self._totals = self._held.sum(axis=0)

    def overlap(self, texts: Sequence[Collection[str]]) -> Overlap:
        own = np.array([math.fsum(map(self._weigh, terms)) for terms in texts], np.float32)
        return Overlap((self._matrix(texts) @ self._held).toarray(), own[:, None], self._totals)

    def _weigh(self, term: str) -> float:
        expected = self._counts[term] + _PRIOR_QUESTIONS * self._usual(term)
        return math.log((self._questions + _PRIOR_QUESTIONS) / expected)

    def _matrix(self, texts: Sequence[Collection[str]]) -> sparse.csr_array:
        rows = [sorted(self._columns[t] for t in terms if t in self._columns) for terms in texts]
        columns = np.array([column for row in rows for column in row], np.int64)
        starts = np.cumsum([0, *map(len, rows)])
        shape = (len(texts), len(self._columns))
        return sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), shape=shape)
