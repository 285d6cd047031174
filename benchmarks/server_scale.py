"""Time and peak memory of a build from 10,000 and from 100,000 problems, four samples each."""

import json
import tempfile
from pathlib import Path

from benchmarks.harness import arguments, print_table, run_measured
from benchmarks.serving import Replay, build_command, gsm8k, prefect_up, query
from tests.support.server import ScriptedServer


def write_problems(source: Path, count: int, path: Path) -> None:
    """GSM8K's test problems over and over, each copy made distinct by a last line."""
    rows = [json.loads(line) for line in source.read_text().splitlines()]
    with path.open("w") as file:
        for number in range(count):
            row = rows[number % len(rows)]
            print(json.dumps({**row, "question": f"{row['question']}\n(No. {number})"}), file=file)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    options = parser.parse_args()
    rows: list[dict[str, float]] = []
    replay = ScriptedServer(Replay(options.data).by_seed, keep_calls=False)
    with replay as server, prefect_up() as prefect:
        for size in options.sizes:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                write_problems(gsm8k(options.data), size, folder / "problems.jsonl")
                command = build_command(folder, folder / "problems.jsonl", server.url)
                cost = run_measured(command, prefect)
                rows.append(
                    {
                        "problems": size,
                        "attempts": query(folder, "SELECT count(*) FROM attempts")[0][0],
                        "seconds": cost.seconds,
                        "to the first": cost.seconds / rows[0]["seconds"] if rows else 1.0,
                        "peak GB": cost.peak_gb,
                    }
                )
    print_table(rows)


if __name__ == "__main__":
    main()
