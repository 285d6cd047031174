"""Decontamination: rewrites that are caught, and unrelated problems that are dropped.

The weights were tuned on the even rows of each set. The odd rows are the held-out figure.
"""

import functools
import json
import random
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from benchmarks import rewrites
from benchmarks.harness import arguments, print_table
from corrigo.filters.contamination import Evaluation
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage import sql
from corrigo.storage.stores.store import open_store
from corrigo.synth.embeddings import Embedder, EmbeddingSettings, Encode

Rewrite = Callable[[str, random.Random], str]


def column(path: Path, name: str) -> list[str]:
    with open(path, encoding="utf-8") as file:
        return [json.loads(line)[name].strip() for line in file]


def rephrased(data: Path) -> list[str]:
    texts = column(data / "rephrased_gsm8k/rephrase_gsm8k.jsonl", "text")
    return [text.split("\nAnswer:")[0].removeprefix("Question:").strip() for text in texts]


def rewritten(questions: Sequence[str], *steps: Rewrite) -> list[str]:
    results = []
    for seed, question in enumerate(questions):
        chance = random.Random(seed)
        for step in steps:
            question = step(question, chance)
        results.append(question)
    return results


def compare(evaluation: list[str], sets: dict[str, list[str]], encode: Encode) -> None:
    """Print the percentage of each set that is flagged, beside two plain detectors."""

    def grams(text: str) -> set[tuple[str, ...]]:
        words = re.findall(r"\w+", text.lower())
        return {tuple(words[at : at + 8]) for at in range(len(words) - 7)}

    detector, vectors = Evaluation(evaluation, encode), encode(evaluation)
    known = set().union(*map(grams, evaluation))
    rows = []
    for name, texts in sets.items():
        flagged = np.array([leak.score >= 0.5 for leak in detector.closest(texts)])
        cosines = (encode(texts) @ vectors.T).max(axis=1)
        rows.append(
            {
                "set": name,
                "rows": len(texts),
                "flagged %": 100 * flagged.mean(),
                "held-out half": 100 * flagged[1::2].mean(),
                "8-grams": 100 * np.mean([not known.isdisjoint(grams(t)) for t in texts]),
                "cosine 0.85": 100 * (cosines >= 0.85).mean(),
            }
        )
    print_table(rows)


def in_small_sets(questions: list[str], again: list[str], encode: Encode) -> None:
    """Ten questions say little about which words are rare."""
    scores = [
        leak.score
        for at in range(0, len(questions), 10)
        for leak in Evaluation(questions[at : at + 10], encode).closest(again[at : at + 10])
    ]
    print(f"Rephrasings flagged by sets of ten questions: {np.mean(np.array(scores) >= 0.5):.1%}\n")


def repeats(path: Path, cache: Path) -> None:
    """Count the rows that repeat another, and those that a real build leaves unremarked."""

    def surplus(questions: list[str]) -> int:
        return len(questions) - len({re.sub(r"[^a-z0-9]", "", q.lower()) for q in questions})

    manifest = run_build(load_recipe({"problems": str(path), "screen": {}}), cache).manifest
    with sql.connect(open_store(cache), manifest.tables) as corpus:
        ruled = "SELECT subject_id FROM decisions WHERE NOT kept OR filter = 'conflicting_gold'"
        left = corpus.sql(f"SELECT question FROM problems WHERE id NOT IN ({ruled})").fetchall()
        print(corpus.sql("SELECT stage, filter, kept, count(*) FROM decisions GROUP BY ALL"))
    before, after = surplus(column(path, "input")), surplus([row[0] for row in left])
    print(f"MAWPS rows that repeat another: {before}. Neither dropped nor reported: {after}")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--cache", type=Path, help="a corpus that keeps embeddings between runs")
    parser.add_argument("--rewrites", type=int, default=300, help="questions for each rewrite")
    options = parser.parse_args()
    data, count = options.data, options.rewrites
    train = column(data / "gsm8k/train.jsonl", "question")
    test = column(data / "gsm8k/test.jsonl", "question")
    math = column(data / "math500/test.jsonl", "problem")
    again = rephrased(data)
    swap, rename, pad = rewrites.swap_numbers, rewrites.rename, rewrites.pad
    bury = functools.partial(rewrites.bury, others=train)
    gsm8k = {
        "GSM8K train (should stay)": train,
        "rephrased": again,
        "other numbers": rewritten(test[:count], swap),
        "other names": rewritten(test[:count], rename),
        "sentences reordered": rewritten(test[:count], rewrites.reorder),
        "padded": rewritten(test[:count], pad),
        "all four": rewritten(test[:count], swap, rename, rewrites.reorder, pad),
        "inside a long prompt": rewritten(test[: count // 3], bury),
        "rephrased, inside a long prompt": rewritten(again[: count // 3], bury),
        "rephrased, padded": rewritten(again[:count], pad),
        "rephrased, other names": rewritten(again[:count], rename),
        "rephrased, other numbers": rewritten(again[:count], swap),
    }
    half = math[:250]
    latex = {
        "the rest of MATH-500 (should stay)": math[250:],
        "LaTeX restyled": rewritten(half, rewrites.restyle_latex),
        "other numbers": rewritten(half, swap),
        "restyled, padded": rewritten(half, rewrites.restyle_latex, pad),
    }
    with tempfile.TemporaryDirectory() as folder:
        cache = options.cache or Path(folder)
        encode = Embedder(EmbeddingSettings(), open_store(cache)).encode
        compare(test, gsm8k, encode)
        compare(half, latex, encode)
        in_small_sets(test, again, encode)
        repeats(data / "mawps/test.jsonl", cache)


if __name__ == "__main__":
    main()
