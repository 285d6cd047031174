"""Families: problems made from one template, or told about one story."""

import numpy as np
from scipy import sparse

from corrigo.filters.minhash import Sketches, overlap, overlapping_pairs
from corrigo.synth.embeddings import Vectors
from corrigo.synth.neighbours import Indexes, similar_pairs

_TEMPLATE_OVERLAP = 0.6
_STORY_COSINE = 0.9
_STORY_WORDS = 0.4

Links = tuple[Indexes, Indexes]


def template_links(sketches: Sketches) -> Links:
    pairs = overlapping_pairs(sketches.templates, _TEMPLATE_OVERLAP, within=None)
    return pairs.earlier, pairs.later


def story_links(sketches: Sketches, vectors: Vectors, start: int) -> Links:
    """Links of the rows from `start` on to those that mean nearly the same."""
    rows = np.flatnonzero(vectors.any(axis=1))
    held = int(np.searchsorted(rows, start))
    if len(rows) < max(held + 1, 2):
        return links_between([])
    pairs = similar_pairs(
        vectors if len(rows) == len(vectors) else vectors[rows], _STORY_COSINE, held
    )
    earlier, later = rows[pairs.earlier], rows[pairs.later]
    close = overlap(sketches.words, earlier, later) >= _STORY_WORDS
    return earlier[close], later[close]


def links_between(pairs: list[tuple[int, int]]) -> Links:
    one, other = np.array(pairs, np.int64).reshape(-1, 2).T
    return one, other


def first_linked(count: int, *links: Links) -> Indexes:
    """For each row, the first of the rows that links join it to, however indirectly."""
    one, other = (np.concatenate(side) for side in zip(*links, strict=True))
    graph = sparse.coo_array((np.ones(len(one), bool), (one, other)), shape=(count, count))
    _, labels = sparse.csgraph.connected_components(graph, directed=False)
    firsts: Indexes = np.unique(labels, return_index=True)[1][labels]
    return firsts
