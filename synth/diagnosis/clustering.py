"""Spherical k-means in FAISS, with k chosen by silhouette."""

import math

import numpy as np

from corrigo.synth.embeddings import Vectors
from corrigo.synth.neighbours import load_faiss

_MAX_CLUSTERS = 64
_SAMPLE = 2000
# Descriptions that are all this alike are one kind of mistake, whatever their silhouettes say.
_ONE_KIND = 0.8


def cluster(vectors: Vectors) -> Vectors:
    """The centres for some distinct unit vectors. The same vectors always give the same centres."""
    sample = vectors[np.random.default_rng(0).permutation(len(vectors))[:_SAMPLE]]
    similarities = sample @ sample.T
    if similarities.min() >= _ONE_KIND:
        return centre(vectors)[None]
    if len(vectors) < 4:
        return vectors
    most = min(_MAX_CLUSTERS, len(sample) // 2 + 1)
    sizes = sorted(
        {math.ceil(k) for k in np.geomspace(2, most, 48 if len(sample) <= 256 else 16).round(6)}
    )
    scores = {k: _silhouette(similarities, sample @ _kmeans(sample, k).T) for k in sizes}
    return _kmeans(vectors, max(scores, key=scores.__getitem__))


def centre(vectors: Vectors) -> Vectors:
    mean = vectors.mean(axis=0)
    unit: Vectors = mean / max(float(np.linalg.norm(mean)), 1e-12)
    return unit


def _kmeans(vectors: Vectors, k: int) -> Vectors:
    # Restarts matter most, and cost least, where there are few points.
    faiss, restarts = load_faiss(), 16 if len(vectors) <= 256 else 1
    kmeans = faiss.Kmeans(
        vectors.shape[1], k, niter=15, nredo=restarts, spherical=True, min_points_per_centroid=1
    )
    kmeans.cp.init_method = faiss.ClusteringInitMethod_KMEANS_PLUS_PLUS
    kmeans.train(np.ascontiguousarray(vectors))
    return np.asarray(kmeans.centroids, np.float32)


def _silhouette(similarities: Vectors, to_centres: Vectors) -> float:
    """Rousseeuw's mean silhouette, by cosine distance. A point that is alone scores 0."""
    _, labels, sizes = np.unique(to_centres.argmax(axis=1), return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return -1.0
    totals = (1 - similarities) @ np.eye(len(sizes), dtype=np.float32)[labels]
    rows = np.arange(len(labels))
    within = totals[rows, labels] / np.maximum(sizes[labels] - 1, 1)
    totals[rows, labels] = np.inf
    between = (totals / sizes).min(axis=1)
    widths = (between - within) / np.maximum(np.maximum(between, within), 1e-9)
    return float(np.where(sizes[labels] > 1, widths, 0).mean())
