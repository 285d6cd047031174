import numpy as np
import pytest

from corrigo.synth.diagnosis.taxonomy import grow, recentred


class Directions:
    """Embeds `Kind number 3 case 7` near the third axis."""

    fingerprint = "directions"

    def __init__(self, shift=0):
        self.shift = shift

    def encode(self, texts):
        vectors = []
        for kind, case in (map(int, text.split()[2::2]) for text in texts):
            vector = np.random.default_rng([kind, case]).normal(0, 0.06, 32)
            vector[kind + self.shift] += 1
            vectors.append(vector / np.linalg.norm(vector))
        return np.array(vectors, np.float32)


def errors(kinds, cases):
    return {f"Kind number {kind} case {case}": 1 for kind in kinds for case in cases}


@pytest.mark.parametrize("kinds", [1, 3, 6])
def test_the_number_of_clusters_comes_from_the_data(kinds):
    opened, places = grow([], errors(range(kinds), range(10)), Directions(), 5)
    assert len(opened) == kinds and len(places) == 10 * kinds
    assert len({(text.split()[2], cluster) for text, (cluster, _) in places.items()}) == kinds


def test_later_errors_join_old_clusters_open_new_ones_or_wait():
    old, _ = grow([], errors([0, 1], range(10)), Directions(), 5)
    later = errors([0, 2], range(10, 16)) | errors([3], [0])
    (new,), places = grow(old, later, Directions(), 5)
    assert new.id == 3 and all(example.startswith("Kind number 2") for example in new.examples)
    assert {places[text][0] for text in errors([0], range(10, 16))} < {1, 2}
    assert "Kind number 3 case 0" not in places


def test_clusters_outlive_a_change_of_embedding_model():
    old, before = grow([], errors([0, 1], range(10)), Directions(), 5)
    moved = [recentred(cluster, Directions(shift=9)) for cluster in old]
    opened, after = grow(moved, errors([0, 1], range(10)), Directions(shift=9), 5)
    assert not opened and all(after[text][0] == before[text][0] for text in before)
