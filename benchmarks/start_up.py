"""A build of one row against the import of its libraries, as whole processes."""

import json
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.harness import CORRIGO, Cost, arguments, print_table, run_measured
from benchmarks.serving import gsm8k, prefect_up

IMPORT = "import prefect, polars, duckdb"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    costs: dict[str, list[Cost]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as name, prefect_up() as prefect:
        folder = Path(name)
        (folder / "row.jsonl").write_text(gsm8k(options.data).read_text().splitlines()[0])
        (recipe := folder / "recipe.yaml").write_text(json.dumps({"problems": "row.jsonl"}))
        alone = {**prefect, "PREFECT_API_URL": ""}
        for _ in range(options.repeats):
            costs[IMPORT].append(run_measured([sys.executable, "-c", IMPORT], alone))
            for run, environment in (("build", alone), ("build, with a Prefect server", prefect)):
                command = [CORRIGO, "build", str(recipe), "--corpus", tempfile.mkdtemp(dir=folder)]
                costs[run].append(run_measured(command, environment))

    seconds = {run: statistics.median(c.seconds for c in each) for run, each in costs.items()}
    print_table(
        [
            {
                "process": run,
                "median s": seconds[run],
                "to the import": seconds[run] / seconds[IMPORT],
                "CPU s": statistics.median(cost.cpu_seconds for cost in each),
            }
            for run, each in costs.items()
        ]
    )


if __name__ == "__main__":
    main()
