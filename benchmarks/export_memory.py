"""Peak memory and speed of `corrigo export` on a large synthetic corpus.

The baseline is a process that reads the same view whole, as Python rows, and converts nothing.
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import CORRIGO, arguments, print_table, run_measured
from benchmarks.synthetic_corpus import write_corpus

_READ_WHOLE = """
import sys
from corrigo.storage import sql, store, versions
corpus = store.open_store(sys.argv[1])
sql.connect(corpus, versions.resolve(corpus).tables).table("sft").to_arrow_table().to_pylist()
"""


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--attempts", type=int, default=1_000_000)
    parser.add_argument("--corpus", type=Path, help="use this corpus, or build it here and keep it")
    parser.add_argument("--formats", nargs="+", default=["trl-sft", "openai", "stepwise", "hf"])
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        corpus = given.corpus or Path(scratch, "corpus")
        if not corpus.exists():
            write_corpus(corpus, given.attempts)
        baseline = run_measured([sys.executable, "-c", _READ_WHOLE, corpus])
        print(f"Baseline: {baseline.peak_gb:.2f} GB, {baseline.seconds:.1f} s\n", flush=True)
        results = []
        for format in given.formats:
            out = Path(scratch, format)
            options = [f"--corpus={corpus}", f"--out={out}", f"--tokenizer={given.tokenizer}"]
            cost = run_measured([CORRIGO, "export", format, *options])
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
    print_table(results)


if __name__ == "__main__":
    main()
