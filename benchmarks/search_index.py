"""The search tool's recall on HotpotQA and MuSiQue, and its time and memory at a million passages.

Recall is the share of a question's supporting passages among the first five for the question as
the query. The large collection is synthetic: words drawn at their frequencies in real passages,
with rare invented ones among them. Its queries are HotpotQA's real questions.
"""

import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.harness import arguments, print_table, run_measured
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import Json
from corrigo.synth.tasks.search.index import Index
from corrigo.synth.tasks.search.passages import read_passages, supporting
from corrigo.synth.tasks.search.retrievers import Local
from corrigo.synth.tasks.search.settings import PassageSettings
from corrigo.synth.tasks.search.tool import shown

_WORDS, _TITLE_WORDS, _RARE_SHARE, _BATCH = 80, 3, 0.05, 10_000


def problems_in(path: Path) -> list[Problem]:
    return [
        Problem(id="", question=row["question"], answer="", source="", spec=Json(json.dumps(row)))
        for row in json.loads(path.read_bytes())
    ]


async def recall(retriever: Local, problems: list[Problem]) -> float:
    shares = []
    for problem in problems:
        found = await retriever.search(problem.question, problem)
        shares.append(
            statistics.mean(
                any(one.title == wanted.title and one.text in wanted.text for one in found)
                for wanted in supporting(problem)
            )
        )
    return statistics.mean(shares)


def recalls(folder: Path, embeddings: bool) -> None:
    ways: dict[str, dict[str, object]] = {
        "All three files, BM25": {"source": folder},
        "Each question's own": {},
        "Its own and 2Wiki's": {"source": folder / "2wiki_passages.json"},
    }
    if embeddings:
        ways["All three files, with embeddings"] = {"source": folder, "embeddings": {}}
    sets = {name: problems_in(folder / f"{name}.json") for name in ("hotpotqa", "musique")}
    rows = []
    for name, fields in ways.items():
        retriever = Local(PassageSettings.model_validate({"results": 5, **fields}))
        found = {one: asyncio.run(recall(retriever, problems)) for one, problems in sets.items()}
        rows.append({"Passages": name, **found})
    print_table(rows)


def write_collection(folder: Path, path: Path, count: int) -> None:
    real = read_passages(PassageSettings.model_validate(folder).parts())
    words = np.array([word for passage in real for word in passage.text.split()], dtype=object)
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        for start in range(0, count, _BATCH):
            drawn = rng.choice(words, (min(_BATCH, count - start), _WORDS))
            rare = rng.random(drawn.shape) < _RARE_SHARE
            drawn[rare] = [f"x{n:x}" for n in rng.integers(0, 2 * count, rare.sum())]
            for row in drawn:
                passage = {"title": " ".join(row[:_TITLE_WORDS]), "text": " ".join(row)}
                file.write(json.dumps(passage) + "\n")


def time_queries(folder: Path, path: Path) -> None:
    """In a process of its own, for its memory. A cached index is opened, or else one is made."""
    index = Index.cached(PassageSettings.model_validate(path))
    questions = [problem.question for problem in problems_in(folder / "hotpotqa.json")]

    def milliseconds(clock: Callable[[], float], query: str) -> float:
        start = clock()
        shown(index.search(query, 5), query, 4000)
        return 1000 * (clock() - start)

    measured = {
        name: sorted(milliseconds(clock, query) for query in questions * 3)
        for name, clock in (("processor", time.process_time), ("wall", time.perf_counter))
    }
    path.with_suffix(".times").write_text(json.dumps(measured))


def scale(data: Path, count: int, work: Path) -> None:
    path, rows = work / f"passages-{count}.jsonl", []
    if not path.exists():
        write_collection(data / "multihop", path, count)
    for run in ("Index and search", "Search, from the cache"):
        command = [sys.executable, "-m", __spec__.name, "--data", str(data), "--time", str(path)]
        cost = run_measured(command)
        row = {"Run": run, "Processor, s": cost.cpu_seconds, "Peak, GB": cost.peak_gb}
        for clock, times in json.loads(path.with_suffix(".times").read_text()).items():
            row[f"Mean query, {clock} ms"] = statistics.mean(times)
            row[f"95th centile, {clock} ms"] = times[len(times) * 95 // 100]
        rows.append(row)
    print_table(rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--passages", type=int, default=1_000_000, help="0 measures only recall")
    parser.add_argument("--embeddings", action="store_true", help="also fused with MiniLM's")
    parser.add_argument("--time", type=Path, help="only time queries, on this file of passages")
    options = parser.parse_args()
    if options.time:
        time_queries(options.data / "multihop", options.time)
        return
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        recalls(options.data / "multihop", options.embeddings)
        if options.passages:
            scale(options.data, options.passages, Path(folder))


if __name__ == "__main__":
    main()
