import numpy as np

from benchmarks.diversity import distances
from benchmarks.semantic_dedup import clustered_vectors, recall
from corrigo.filters.diversity import coverage_gains
from corrigo.synth import neighbours


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def test_the_inverted_file_finds_what_exact_search_finds(monkeypatch):
    monkeypatch.setattr(neighbours, "_FLAT_ON_CPU", 0)
    vectors = clustered_vectors(3000)
    pairs = neighbours.similar_pairs(vectors, 0.9)
    share, exact = recall(vectors, pairs)
    assert share >= 0.98 and exact > 300
    assert np.allclose((vectors[pairs.earlier] * vectors[pairs.later]).sum(axis=1), pairs.scores)
    new = neighbours.similar_pairs(vectors, 0.9, start=2000)
    assert new.later.min() >= 2000
    assert len(new.later) >= 0.98 * (pairs.later >= 2000).sum()


def test_a_diverse_subset_covers_better_than_random_ones():
    random = np.random.default_rng(0)
    topics = random.standard_normal((60, 32))[random.zipf(1.3, 1500) % 60]
    vectors = unit(topics + 0.5 * random.standard_normal((1500, 32)))
    ours = distances(vectors, np.argsort(-coverage_gains(vectors))[:150])
    drawn = [distances(vectors, random.choice(1500, 150, replace=False)) for _ in range(10)]
    assert (np.array(ours) < np.min(drawn, axis=0)).all()


def test_every_large_tight_cluster_gets_a_row():
    random = np.random.default_rng(0)
    clusters = np.repeat(random.standard_normal((4, 32)), 200, axis=0)
    clusters[200:] += 0.01 * random.standard_normal((600, 32))
    vectors = unit(np.concatenate([clusters, random.standard_normal((200, 32))]))
    chosen = np.argsort(-coverage_gains(vectors))[:20]
    assert {0, 1, 2, 3} <= set(chosen // 200)


def test_one_row_has_a_gain():
    assert coverage_gains(unit(np.ones((1, 4))))[0] > 0


def test_more_neighbours_than_a_gpu_can_give_are_found_on_the_cpu(monkeypatch):
    faiss, on_gpu = neighbours.load_faiss(), []

    def knn_gpu(_resources, queries, vectors, count, metric):
        on_gpu.append(count)
        return faiss.knn(queries, vectors, count, metric)

    monkeypatch.setattr(neighbours, "_gpu", lambda: True)
    monkeypatch.setattr(faiss, "knn_gpu", knn_gpu, raising=False)
    vectors = unit(np.random.default_rng(0).standard_normal((2100, 4)))
    for count in (5, 2100):
        assert neighbours.flat_search(vectors[:1], vectors, count)[1].shape == (1, count)
    assert on_gpu == [5]
