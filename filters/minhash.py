"""Overlap of wording by MinHash, with candidates from banded hashing."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash

from corrigo.filters.wording import read_wording
from corrigo.synth.embeddings import Vectors
from corrigo.synth.neighbours import Indexes, Pairs, distinct_pairs

Signatures = NDArray[np.uint32]

# With 32 bands of 4, a pair that overlaps by 0.6 shares a band 99 times in 100.
_BANDS, _BAND_WIDTH = 32, 4
_WORD_HASHES = 32
_CHUNK = 8192


@dataclass(frozen=True)
class Sketches:
    """A few hundred bytes for each question, in place of its wording."""

    templates: Signatures
    words: Signatures
    numbers: Indexes
    """Equal for questions that hold the same numbers."""

    def __getitem__(self, rows: Indexes) -> "Sketches":
        return Sketches(self.templates[rows], self.words[rows], self.numbers[rows])


def sketch(questions: Sequence[str]) -> Sketches:
    templates = np.empty((len(questions), _BANDS * _BAND_WIDTH), np.uint32)
    words = np.empty((len(questions), _WORD_HASHES), np.uint32)
    numbers = np.empty(len(questions), np.int64)
    for start in range(0, len(questions), _CHUNK):
        rows = slice(start, start + _CHUNK)
        wordings = [read_wording(question) for question in questions[rows]]
        shingles = [list(wording.shingles()) for wording in wordings]
        templates[rows] = RMinHash.digests_from_token_sets(shingles, templates.shape[1], 0)
        vocabulary = [list(wording.words) or [""] for wording in wordings]
        words[rows] = RMinHash.digests_from_token_sets(vocabulary, _WORD_HASHES, 0)
        numbers[rows] = [zlib.crc32(" ".join(w.quantities()).encode()) for w in wordings]
    return Sketches(templates, words, numbers)


def overlap(signatures: Signatures, one: Indexes, other: Indexes) -> Vectors:
    """The estimated Jaccard index of each pair of rows."""
    shares = np.empty(len(one), np.float32)
    for start in range(0, len(one), _CHUNK):
        rows = slice(start, start + _CHUNK)
        shares[rows] = (signatures[one[rows]] == signatures[other[rows]]).mean(axis=1)
    return shares


def overlapping_pairs(signatures: Signatures, threshold: float, within: Indexes | None) -> Pairs:
    """Enough pairs at the threshold to connect the rows that reach it and agree in `within`.

    Of the rows that share a band, each meets only the one before it. A template with thousands of
    members would otherwise give millions of pairs.
    """
    packed = np.empty(0, np.int64)
    for band in np.split(signatures, _BANDS, axis=1):
        keys = np.zeros(len(band), np.uint64) if within is None else within.astype(np.uint64)
        for column in band.T:
            keys = keys * np.uint64(0x9E3779B97F4A7C15) + column
        order = np.argsort(keys, kind="stable")
        same = keys[order[1:]] == keys[order[:-1]]
        packed = np.concatenate([packed, order[1:][same] << 32 | order[:-1][same]])
    later, earlier = np.divmod(np.unique(packed), 1 << 32)
    scores = overlap(signatures, earlier, later)
    close = scores >= threshold
    return distinct_pairs(earlier[close], later[close], scores[close])
