"""Semantic dedup at scale: time, memory and recall, beside semhash on the same vectors.

semhash lives in an environment of its own: `python -m venv DIR && DIR/bin/pip install semhash`,
then `--semhash DIR/bin/python`.
"""

import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import arguments, print_table, timed
from corrigo.filters.families import first_linked
from corrigo.synth.embeddings import Vectors
from corrigo.synth.neighbours import Pairs, flat_search, similar_pairs

_WIDTH = 384
_THRESHOLD = 0.9
_SEMHASH = """
import sys, time, numpy, semhash
vectors = numpy.load(sys.argv[1])
texts = [str(row) for row in range(len(vectors))]
start = time.perf_counter()
index = semhash.SemHash.from_embeddings(vectors, texts, model=None)
result = index.self_deduplicate(threshold=float(sys.argv[2]))
print(time.perf_counter() - start, len(vectors) - len(result.selected))
"""


def clustered_vectors(count: int) -> Vectors:
    """Topics of uneven size (cosine 0.5 within one). A tenth of the rows are near copies."""
    random = np.random.default_rng(0)

    def blurred(centres: Vectors, cosines: Vectors) -> Vectors:
        noise = random.standard_normal(centres.shape, np.float32) / _WIDTH**0.5
        mixed: Vectors = cosines[:, None] * centres + np.sqrt(1 - cosines**2)[:, None] * noise
        mixed /= np.linalg.norm(mixed, axis=1, keepdims=True)
        return mixed

    topics = blurred(np.zeros((1000, _WIDTH), np.float32), np.zeros(1000, np.float32))
    sizes = random.lognormal(0, 1, len(topics))
    vectors = np.empty((count, _WIDTH), np.float32)
    order, originals = random.permutation(count), count - count // 10
    for rows in np.array_split(order[:originals], 100):
        chosen = random.choice(len(topics), len(rows), p=sizes / sizes.sum())
        vectors[rows] = blurred(topics[chosen], np.full(len(rows), 0.5**0.5, np.float32))
    for rows in np.array_split(order[originals:], 10):
        sources = vectors[random.choice(order[:originals], len(rows))]
        vectors[rows] = blurred(sources, random.uniform(0.88, 0.99, len(rows)).astype(np.float32))
    return vectors


def deduplicate(vectors: Vectors) -> tuple[Pairs, int]:
    """The pairs, and how many rows go when each group keeps its first."""
    pairs = similar_pairs(vectors, _THRESHOLD)
    firsts = first_linked(len(vectors), (pairs.earlier, pairs.later))
    return pairs, int((firsts != np.arange(len(vectors))).sum())


def recall(vectors: Vectors, pairs: Pairs, sample: int = 5000) -> tuple[float, int]:
    """The share found of the pairs that exact search gives a sample of rows, and their number."""
    rows = np.random.default_rng(1).choice(len(vectors), min(sample, len(vectors)), replace=False)
    scores, found = flat_search(vectors[rows], vectors, 100)
    at, column = np.nonzero((scores >= _THRESHOLD) & (found != rows[:, None]))
    one, other = rows[at], found[at, column]
    exact = np.maximum(one, other) << 32 | np.minimum(one, other)
    return float(np.isin(exact, pairs.later << 32 | pairs.earlier).mean()), len(exact)


def run_semhash(python: Path, vectors: Vectors) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/vectors.npy", vectors)
        command = [str(python), "-c", _SEMHASH, f"{folder}/vectors.npy", str(_THRESHOLD)]
        seconds, dropped = subprocess.check_output(command, text=True).split()
    return float(seconds), int(dropped)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--semhash", type=Path, help="a Python that has semhash")
    options = parser.parse_args()
    vectors = clustered_vectors(options.rows)
    (pairs, dropped), seconds = timed(lambda: deduplicate(vectors))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    found, exact = recall(vectors, pairs)
    row = {"rows": len(vectors), "seconds": seconds, "peak GB": peak, "dropped": dropped}
    print_table([{**row, "recall": found, "of exact pairs": exact}])
    if options.semhash:
        theirs, dropped = run_semhash(options.semhash, vectors)
        print_table([{"semhash seconds": theirs, "dropped": dropped, "ratio": theirs / seconds}])


if __name__ == "__main__":
    main()
