"""How much each problem adds to a subset that should stand for them all.

This is facility location without the greedy loop. Rows are ranked by how central they are among
their neighbours. A row's gain is the distance that it saves others, given every row ranked above
it. Greedy selection covers a little better, but there each choice rests on all before it, so that
1% more problems replace a quarter of the subset. Here a gain rests on a row's surroundings alone.
"""

import numpy as np
from numpy.typing import NDArray

from corrigo.synth.embeddings import Vectors
from corrigo.synth.neighbours import Indexes, nearest

_NEIGHBOURS = 64
_CLOSE_NEIGHBOURS = 32
# A power of 1 would serve the mean distance alone. A higher one minds the worst served too.
_POWER = 4


def coverage_gains(vectors: Vectors) -> NDArray[np.float64]:
    """A gain for each row. The highest so many make a subset of that size."""
    count = len(vectors)
    distances, found = _neighbours(vectors)
    close = distances[:, :_CLOSE_NEIGHBOURS]
    centrality = np.bincount(
        found[:, :_CLOSE_NEIGHBOURS].ravel(), (close[:, -1:] - close).ravel(), count
    )
    ranks = np.argsort(np.argsort(centrality, kind="stable"))
    # A neighbour serves a row only if no nearer one outranks it.
    rivals = ranks[found]
    serves = np.diff(np.maximum.accumulate(rivals, axis=1), axis=1, prepend=-1) > 0
    # Were it not chosen, the next neighbour that serves would, or else a row beyond them all.
    reach = distances[:, -1]
    next_best = np.column_stack([np.where(serves, distances, np.inf)[:, 1:], reach])
    next_best = np.minimum.accumulate(next_best[:, ::-1], axis=1)[:, ::-1]
    saved = next_best[serves] ** _POWER - distances[serves] ** _POWER
    gains = np.bincount(found[serves], saved, count).astype(float)
    # The head of a cluster also saves all its members the way to the next cluster.
    gaps, superiors = _superiors(vectors, ranks, distances, found)
    members = np.ones(count)
    for row in np.argsort(ranks)[:-1]:
        members[superiors[row]] += members[row]
    gains += members * (gaps**_POWER - reach**_POWER).clip(0)
    return gains


def _neighbours(vectors: Vectors) -> tuple[Vectors, Indexes]:
    """Distances and rows. The last neighbour is repeated where the index found too few."""
    scores, found = nearest(vectors, vectors, _NEIGHBOURS)
    filled = np.minimum(np.arange(found.shape[1]), (found >= 0).sum(axis=1, keepdims=True) - 1)
    distances = (1 - np.take_along_axis(scores, filled, axis=1)).clip(0)
    return distances, np.take_along_axis(found, filled, axis=1)


def _superiors(
    vectors: Vectors, ranks: Indexes, distances: Vectors, found: Indexes
) -> tuple[Vectors, Indexes]:
    """For each row, the nearest that outranks it, and how far that is.

    The head of a cluster has no such neighbour, so the heads are searched among themselves.
    """
    above = np.where(ranks[found] > ranks[:, None], distances, np.inf)
    gaps, superiors = above.min(axis=1), found[np.arange(len(found)), above.argmin(axis=1)]
    heads = np.flatnonzero(np.isinf(gaps))
    if 1 < len(heads) < len(vectors):
        gaps[heads], among = _superiors(vectors[heads], ranks[heads], *_neighbours(vectors[heads]))
        superiors[heads] = heads[among]
    else:
        gaps[heads] = 2
    return gaps, superiors
