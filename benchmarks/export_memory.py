"""Peak memory and speed of `corrigo export` on a large synthetic corpus.

The corpus is a built one copied a hundred times under new ids, with a diagnosis and a reflection
added for every wrong attempt. The baseline is a process that reads the `sft` view whole, as
Python rows, and converts nothing.
"""

import json
import shlex
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import CORRIGO, arguments, print_table, run_measured
from benchmarks.synthetic_corpus import write_corpus
from corrigo.storage.draft import Draft
from corrigo.storage.history import versions
from corrigo.storage.history.commit import commit
from corrigo.storage.stores.store import open_store

_READ_WHOLE = """
import sys
from corrigo.storage import sql, store, versions
corpus = store.open_store(sys.argv[1])
sql.connect(corpus, versions.resolve(corpus).tables).table("sft").to_arrow_table().to_pylist()
"""
_EXPORTS = ["hf", "hf --view preferences", "stepwise", "trl-sft"]
_COPIES = 100
_COPIED = {
    "problems": "SELECT p.* REPLACE (n || id AS id, n || ': ' || question AS question)",
    "attempts": """SELECT p.* REPLACE (
        n || id AS id, n || problem_id AS problem_id,
        n || ': ' || prompt AS prompt, response || ' (' || n || ')' AS response)""",
}
_DIAGNOSES = """
SELECT id AS attempt_id, problem_id, len(steps) - 1 AS first_error_step
FROM attempts WHERE verdict = 'wrong'
"""
_CORRECTIONS = """
SELECT
    'c' || id AS id, id AS attempt_id, problem_id, 'reflection' AS family, 'reflection' AS method,
    prompt, steps, true AS finished, steps[-1] AS replaced,
    [
        {'text': response, 'role': 'assistant', 'kind': 'error',
         'origin': 'policy', 'train': false},
        {'text': ' Wait, that is wrong. ' || response, 'role': 'assistant', 'kind': 'fix',
         'origin': 'policy', 'train': true}
    ] AS segments
FROM attempts WHERE verdict = 'wrong'
"""


def write_large_corpus(path: Path, attempts: int) -> None:
    write_corpus(path, attempts // _COPIES)
    store = open_store(path)
    draft = Draft(store, small := versions.resolve(store))
    for table, select in _COPIED.items():
        draft.insert(table, f"{select} FROM {table} AS p, range(1, {_COPIES}) AS copies(n)")
    draft.insert("diagnoses", _DIAGNOSES)
    draft.insert("corrections", _CORRECTIONS)
    commit(draft, recipe=small.recipe, inputs=small.inputs, models={}, usage={})
    store.delete(draft.folder)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--attempts", type=int, default=1_000_000)
    parser.add_argument("--corpus", type=Path, help="use this corpus, or build it here and keep it")
    parser.add_argument("--formats", nargs="+", default=_EXPORTS, help="each with any options")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        corpus = given.corpus or Path(scratch, "corpus")
        if not corpus.exists():
            # In a process of its own, since a child's peak starts at its parent's size.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_large_corpus, corpus, given.attempts).result()
        baseline = run_measured([sys.executable, "-c", _READ_WHOLE, corpus])
        print(f"Baseline: {baseline.peak_gb:.2f} GB, {baseline.seconds:.1f} s\n", flush=True)
        results = []
        for format in given.formats:
            out = Path(scratch, "out")
            options = [f"--corpus={corpus}", f"--out={out}", f"--tokenizer={given.tokenizer}"]
            cost = run_measured([CORRIGO, "export", *shlex.split(format), *options])
            files = json.loads((out / "corrigo-export.json").read_text())["files"]
            rows = sum(file["rows"] for file in files)
            results.append(
                {
                    "format": format,
                    "rows": rows,
                    "peak GB": cost.peak_gb,
                    "of baseline": cost.peak_gb / baseline.peak_gb,
                    "rows/s": round(rows / cost.seconds),
                }
            )
            print(results[-1], file=sys.stderr)
    print_table(results)


if __name__ == "__main__":
    main()
