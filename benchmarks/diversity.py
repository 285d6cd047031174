"""How well a tenth of GSM8K train covers the rest, and how much 1% more problems change it."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.decontamination import column, rephrased
from benchmarks.harness import arguments, print_table
from corrigo.filters.diversity import coverage_gains
from corrigo.storage.stores.store import open_store
from corrigo.synth.embeddings import Embedder, EmbeddingSettings, Vectors
from corrigo.synth.neighbours import Indexes, flat_search, inverted_search


def distances(vectors: Vectors, chosen: Indexes) -> tuple[float, float]:
    """The mean and the worst cosine distance from a row left out to its nearest chosen one."""
    gaps = 1 - (np.delete(vectors, chosen, axis=0) @ vectors[chosen].T).max(axis=1)
    return float(gaps.mean()), float(gaps.max())


def coverage(vectors: Vectors) -> None:
    size, random = len(vectors) // 10, np.random.default_rng(0)
    chosen = np.argsort(-coverage_gains(vectors))[:size]
    drawn = [distances(vectors, random.choice(len(vectors), size, False)) for _ in range(50)]
    results = {
        "diverse": distances(vectors, chosen),
        "random, mean of 50": np.mean(drawn, axis=0),
        "random, best of 50": np.min(drawn, axis=0),
    }
    print_table([{"subset": name, "mean": r[0], "worst": r[1]} for name, r in results.items()])
    before = np.argsort(-coverage_gains(vectors[: -len(vectors) // 100]))[:size]
    print(f"Replaced by 1% more problems: {1 - np.isin(chosen, before).mean():.1%}\n")


def index_recall(vectors: Vectors) -> None:
    """The inverted file, which large corpora use, against exact search on real questions."""
    scores, exact = flat_search(vectors, vectors, 17)
    _, found = inverted_search(vectors, vectors, 17)
    hits = (exact[:, :, None] == found[:, None, :]).any(axis=2)
    others = exact != np.arange(len(vectors))[:, None]
    pairs = {cosine: hits[others & (scores >= cosine)] for cosine in (0.85, 0.9)}
    print_table(
        [{"cosine": c, "exact pairs": len(h), "recall": h.mean()} for c, h in pairs.items()]
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--cache", type=Path, help="a folder that keeps embeddings between runs")
    options = parser.parse_args()
    train = column(options.data / "gsm8k/train.jsonl", "question")
    test = column(options.data / "gsm8k/test.jsonl", "question")
    with tempfile.TemporaryDirectory() as folder:
        encode = Embedder(EmbeddingSettings(), open_store(options.cache or folder)).encode
        coverage(encode(train))
        index_recall(encode([*train, *test, *rephrased(options.data)]))


if __name__ == "__main__":
    main()
