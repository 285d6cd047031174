"""Which questions an embedding model can read.

To an English model, all questions in another language look alike, so its cosines there are noise.
"""

import functools
import re
from collections.abc import Sequence

import numpy as np

from corrigo.synth.embeddings import Encode, Vectors

_NOT_PROSE = re.compile(
    r"\[asy\].*?\[/asy\]|\$\$.*?\$\$|\\\[.*?\\\]|\\\(.*?\\\)|\$(?![\d.,]+[ .,?])[^$]*\$"
    r"|\\begin\{.*?\\end\{\w+|\\[a-zA-Z]+",
    re.DOTALL,
)
# The letters of scripts other than Latin. One Greek letter alone is a symbol.
_OTHER_SCRIPT = re.compile(r"[\u0370-\u03ff]{3,}|(?=[^\W\d])[\u0400-\u1dff\u3040-\ud7af]+")
_LATIN_WORD = re.compile(r"\b[a-z\u00df-\u024f\u1e00-\u1eff]{2,}\b")
# Common in English questions, and no common words in other languages.
_ENGLISH = frozenset(
    re.findall(
        r"\w+",
        """the and how what which who when where why many much find if are were with that this for
        from each has have does did it its his she they there then than you by at be all not two
        calculate compute determine evaluate express factor simplify solve suppose prove give
        divided times value answer number nearest between into of let given convert write sum order
        total more less after would can list round""",
    )
)
_LEAST_WORDS = 5
_SENTENCES = (
    ("The farmer sold all his sheep.", "It is very cold in winter.", "The children read a book."),
    ("农夫把他的羊都卖了。", "冬天非常冷。", "孩子们在读一本书。"),
    ("Фермер продал всех своих овец.", "Зимой очень холодно.", "Дети читают книгу."),
    (
        "Der Bauer verkaufte alle Schafe.",
        "Im Winter ist es sehr kalt.",
        "Die Kinder lesen ein Buch.",
    ),
)


def is_english(question: str) -> bool:
    """True also of a question with too few words to tell, such as a bare formula."""
    prose = _NOT_PROSE.sub(" ", question[:4000]).lower()
    words = _LATIN_WORD.findall(prose)
    if not prose.isascii():
        other = sum(map(len, _OTHER_SCRIPT.findall(prose)))
        if other > 1 and 3 * other > sum(map(len, words)):
            return False
    return len(words) < _LEAST_WORDS or 20 * sum(w in _ENGLISH for w in words) >= len(words)


class Reader:
    """An embedding model, asked only about the languages that it knows."""

    def __init__(self, encode: Encode) -> None:
        self._encode = encode

    def reads(self, question: str) -> bool:
        return is_english(question) or self._is_multilingual

    def encode(self, texts: Sequence[str]) -> Vectors:
        """A text that it cannot read gets a vector of zeros, which is close to nothing."""
        known = np.array([self.reads(text) for text in texts], bool)
        if known.all():
            return self._encode(texts)
        vectors = np.zeros((len(texts), self._probes.shape[-1]), np.float32)
        if known.any():
            vectors[known] = self._encode([texts[row] for row in np.flatnonzero(known).tolist()])
        return vectors

    @functools.cached_property
    def _probes(self) -> Vectors:
        vectors = self._encode([sentence for language in _SENTENCES for sentence in language])
        return vectors.reshape(len(_SENTENCES), len(_SENTENCES[0]), -1)

    @functools.cached_property
    def _is_multilingual(self) -> bool:
        """Whether it puts each translation close to its own English sentence, and to no other."""
        cosines = self._probes[1:] @ self._probes[0].T
        own = np.diagonal(cosines, axis1=1, axis2=2)
        return bool((own >= 0.6).all() and (own >= cosines.max(axis=2)).all())
