"""Nearest neighbours by cosine, over FAISS: a flat search at first, an inverted file when large."""

import contextlib
import functools
import math
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrigo.synth.embeddings import Vectors

Indexes = NDArray[np.int64]

# Comparisons up to which a search is exact: a few seconds' work on either kind of processor.
_FLAT_ON_CPU = 20_000**2
_FLAT_ON_GPU = 500_000**2
_MOST_ON_GPU = 2048  # FAISS's GPU_MAX_SELECTION_K: it gives no more neighbours than this.
# Below this, starting FAISS's threads costs more than the search.
_TINY = 200**2
_BLOCK = 4096
_PROBES = 8
_PAIRS_PER_ROW = 16


@dataclass(frozen=True)
class Pairs:
    """Rows that resemble each other. Each pair comes once, with `earlier < later`."""

    earlier: Indexes
    later: Indexes
    scores: Vectors


def similar_pairs(vectors: Vectors, threshold: float, start: int = 0) -> Pairs:
    """Pairs at or above a cosine, among each row's nearest, whose later row is `start` or after."""
    scores, found = nearest(vectors[start:], vectors, _PAIRS_PER_ROW + 1)
    # Half precision leaves equal vectors a hair short of 1.
    rows, columns = np.nonzero(scores >= threshold - 1e-6)
    return distinct_pairs(rows + start, found[rows, columns], scores[rows, columns])


def distinct_pairs(one: Indexes, other: Indexes, scores: Vectors) -> Pairs:
    """Put pairs in order, without repeats or rows paired with themselves."""
    earlier, later = np.minimum(one, other), np.maximum(one, other)
    _, first = np.unique(later << 32 | earlier, return_index=True)
    first = first[earlier[first] != later[first]]
    return Pairs(earlier[first], later[first], scores[first])


def nearest(queries: Vectors, vectors: Vectors, count: int) -> tuple[Vectors, Indexes]:
    """Each query's best cosines and their rows, best first. A place left empty has row -1."""
    count = min(count, len(vectors))
    comparisons = len(queries) * len(vectors)
    if comparisons <= _TINY:
        cosines = queries @ vectors.T
        order = np.argsort(-cosines, axis=1, kind="stable")[:, :count]
        return np.take_along_axis(cosines, order, axis=1), order
    # Sorting the vectors into cells costs as much as one exact query for each cell.
    few = len(queries) < 2 * _cells(vectors)
    if few or comparisons <= (_FLAT_ON_GPU if _gpu() else _FLAT_ON_CPU):
        return flat_search(queries, vectors, count)
    return inverted_search(queries, vectors, count)


def flat_search(queries: Vectors, vectors: Vectors, count: int) -> tuple[Vectors, Indexes]:
    """Exact search."""
    blocks = np.array_split(queries, max(math.ceil(len(queries) / _BLOCK), 1))
    with _threads() as pool:
        scores, found = zip(*pool.map(lambda b: _search(b, vectors, count), blocks), strict=True)
    return np.concatenate(scores), np.concatenate(found)


def inverted_search(queries: Vectors, vectors: Vectors, count: int) -> tuple[Vectors, Indexes]:
    """IVF, a cell at a time.

    `IndexIVFFlat` copies the vectors and scans them for one query after another. Here all the
    queries that probe a cell meet it in one matrix product, and nothing is copied whole.
    """
    faiss, cells = load_faiss(), _cells(vectors)
    clustering = faiss.Kmeans(
        vectors.shape[1],
        cells,
        niter=6,
        spherical=True,
        min_points_per_centroid=1,
        max_points_per_centroid=40,
        gpu=bool(_gpu()),
    )
    clustering.train(vectors)
    _, probes = flat_search(queries, clustering.centroids, min(_PROBES, cells))
    if len(queries) == len(vectors) and queries.ctypes.data == vectors.ctypes.data:
        homes = probes[:, :1]
    else:
        _, homes = flat_search(vectors, clustering.centroids, 1)

    def visit(members: Indexes, askers: Indexes) -> tuple[Indexes, Vectors, Indexes]:
        scores, found = _search(queries[askers], vectors[members], min(count, len(members)))
        return askers, scores, members[found]

    both = zip(_by_cell(homes, cells), _by_cell(probes, cells), strict=True)
    visits = [(members, askers) for members, askers in both if len(members) and len(askers)]
    best = faiss.ResultHeap(len(queries), count, keep_max=True)
    with _threads() as pool:
        for result in pool.map(lambda cell: visit(*cell), visits):
            best.add_result_subset(*result)
    best.finalize()
    return best.D, best.I


def _cells(vectors: Vectors) -> int:
    return int(2 * math.sqrt(len(vectors)))


def _search(queries: Vectors, vectors: Vectors, count: int) -> tuple[Vectors, Indexes]:
    faiss = load_faiss()
    on_gpu = _gpu() and count <= _MOST_ON_GPU
    search = functools.partial(faiss.knn_gpu, _gpu()) if on_gpu else faiss.knn
    scores, found = search(queries, vectors, count, metric=faiss.METRIC_INNER_PRODUCT)
    return scores, found


@contextlib.contextmanager
def _threads() -> Iterator[ThreadPoolExecutor]:
    """A search to each thread. OpenMP's threads wait for each other, badly on a busy machine."""
    faiss = load_faiss()
    usual = faiss.omp_get_max_threads()
    pool = ThreadPoolExecutor(
        1 if _gpu() else usual, initializer=faiss.omp_set_num_threads, initargs=(1,)
    )
    faiss.omp_set_num_threads(1)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        faiss.omp_set_num_threads(usual)


def _by_cell(assigned: Indexes, cells: int) -> list[Indexes]:
    """For each cell, the rows that name it."""
    flat = assigned.ravel()
    rows = np.argsort(flat, kind="stable") // assigned.shape[1]
    return np.split(rows, np.cumsum(np.bincount(flat, minlength=cells))[:-1])


@functools.cache
def load_faiss() -> Any:
    """FAISS, made safe to use beside torch. Import it in no other way."""
    # The wheels of torch and FAISS each bring an OpenMP runtime. Two of GNU's get along. Two of
    # LLVM's, on macOS, abort the process unless told not to, and crash if both run threads.
    clashing = sys.platform == "darwin"
    if clashing:
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
    import faiss

    if clashing:
        faiss.omp_set_num_threads(1)
    return faiss


@functools.cache
def _gpu() -> Any:
    """FAISS's hold on a GPU, or None."""
    faiss = load_faiss()
    if not faiss.get_num_gpus():
        return None
    resources = faiss.StandardGpuResources()
    # The default keeps over a gigabyte from the model that is about to be loaded.
    resources.setTempMemory(256 << 20)
    return resources
