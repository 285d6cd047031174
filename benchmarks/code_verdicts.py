"""Judge GPT-4's solutions to MBPP, and compare the verdicts with their labels.

The baseline for speed is a sandbox in which Python starts and does nothing.
"""

import json
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import arguments, print_table, timed
from corrigo.pipelines.build import start_build
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages import ingest, verify
from corrigo.synth.tools.sandbox.cells import cores
from corrigo.synth.tools.sandbox.shell import run_shell
from corrigo.synth.tools.settings import ToolSettings

_RULINGS = "SELECT verdict, feedback, meta FROM attempts ORDER BY line"


def rate(name: str, count: int, work: Callable[[], object]) -> dict[str, object]:
    before = sum(os.times()[:4])
    _, seconds = timed(work)
    busy = sum(os.times()[:4]) - before
    return {"work": name, "a second": count / seconds, "CPU ms each": 1000 * busy / count}


def empty_sandboxes(count: int) -> None:
    with ThreadPoolExecutor(cores()) as threads:
        list(threads.map(lambda _: run_shell("python3 -S -c ''", {}, ToolSettings()), range(count)))


def main() -> None:
    path = arguments(__doc__).parse_args().data / "mbpp/gpt-4_solutions.jsonl"
    count = len(path.read_text("utf-8").splitlines())
    recipe = Recipe.model_validate({"attempts": path, "task": {"kind": "code"}})
    with tempfile.TemporaryDirectory() as corpus, start_build(recipe, corpus) as build:
        rates = [
            rate("import, with proofs", count, lambda: ingest.run(build)),
            rate("verdicts", count, lambda: verify.run(build)),
            rate("an empty sandbox", 50, lambda: empty_sandboxes(50)),
        ]
        rows = [row | json.loads(row["meta"]) for row in build.draft.rows(_RULINGS)]
        aside = list(build.draft.rows("FROM set_aside"))
    differing = [row for row in rows if (row["verdict"] == "correct") != row["is_solved"]]
    print_table([{"solutions": count, "judged": len(rows), "agree": len(rows) - len(differing)}])
    print_table(rates)
    for row in differing:
        print(f"{row['name']}: {row['verdict']}, labelled {row['is_solved']}. {row['feedback']}\n")
    for row in aside:
        print(f"Line {row['line']} is set aside: {row['reason']}")


if __name__ == "__main__":
    main()
