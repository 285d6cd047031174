"""Time and peak memory of each stage on long thinking traces, from import to a tokenized export.

Each stage runs in a process of its own, on the version that the one before it committed. Times are
processor seconds, without the start of that process. The baseline is `json.loads` on the same file.

With `--growth`, the same number of traces is run at one length and at ten times it.
"""

import json
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import Cost, arguments, print_table, run_measured

_STAGES = ("ingest", "verify", "diagnose", "correct", "select", "export")
_TOKENIZER = "ibm-granite/granite-4.0-350m"
_SAMPLES = 4
_CHARACTERS_A_PARAGRAPH = 400
_SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in ("a", "e", "i", "o", "u", "an", "er", "ol")]
_OPENERS = ("Next", "Now", "Then", "Looking again", "From there", "As before", "In this part")
_COMMON = ("the", "of", "and", "so", "we", "that", "with", "each", "from", "is", "more", "for")


def write_traces(path: Path, count: int, length: int, *, thinking: bool = True) -> None:
    """Four traces a problem follow one long tally, each in its own words. Half make a slip."""
    draw = random.Random(0)
    words = ["".join(draw.choices(_SYLLABLES, k=draw.randint(1, 3))) for _ in range(20_000)]
    words += _COMMON * 1_000
    with open(path, "w", encoding="utf-8") as file:
        for index in range(count):
            if index % _SAMPLES == 0:
                start = draw.randint(10_000, 90_000)
                paragraphs = max(2, length // _CHARACTERS_A_PARAGRAPH)
                changes = [draw.randint(11, 999) for _ in range(paragraphs)]
                story = " ".join(draw.choices(words, k=25))
                question = f"A tally starts at {start}. The log says: {story}. Where does it end?"
            slip = draw.randrange(len(changes)) if index % 2 else None
            first, *working, last = _trace(draw, words, start, changes, slip)
            if not thinking:
                first, last = "", last.removeprefix("</think>\n")
            row = {
                "question": question,
                "answer": start + sum(changes),
                "response": "".join([first, *working, last]),
            }
            file.write(json.dumps(row) + "\n")


def _trace(
    draw: random.Random, words: Sequence[str], total: int, changes: Sequence[int], slip: int | None
) -> Iterator[str]:
    yield "<think>\n"
    for place, change in enumerate(changes):
        before, total = total, total + change + 10 * (place == slip)
        calculation = f"That makes {before} + {change} = {total}.\n\n"
        prose = ""
        while len(prose) < _CHARACTERS_A_PARAGRAPH - len(calculation) - 40:
            prose += f"{draw.choice(_OPENERS)} {' '.join(draw.choices(words, k=12))}. "
        yield prose + calculation
    yield f"</think>\nThe tally ends at \\boxed{{{total}}}."


def run_stage(stage: str, folder: Path) -> float:
    """Run one stage, or `build` for all but the export, and give the seconds that it took."""
    from corrigo.cli import app
    from corrigo.pipelines.recipe.files import load_recipe
    from corrigo.pipelines.run import checked_build, planned_stages
    from corrigo.pipelines.stages.commit import commit_build

    corpus = folder / "corpus"
    if stage == "export":
        # Importing it takes seconds, however little there is to export.
        from transformers import AutoTokenizer

        AutoTokenizer.from_pretrained(_TOKENIZER)
        options = [f"--corpus={corpus}", f"--out={folder / 'out'}", f"--tokenizer={_TOKENIZER}"]
        return _seconds(lambda: app(["export", "trl-sft", *options], standalone_mode=False))
    sections: dict[str, object] = {"diagnose": {}, "correct": {}, "select": {}}
    recipe = load_recipe(
        {"attempts": folder / "traces.jsonl", "task": {"thinking": True}} | sections
    )
    chosen = [planned for planned in planned_stages(recipe) if stage in (planned.name, "build")]

    def build() -> None:
        with checked_build(recipe, corpus) as started:
            for planned in chosen:
                planned.run(started)
            commit_build(started)

    return _seconds(build)


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(stages: Sequence[str], count: int, length: int, thinking: bool) -> dict[str, Cost]:
    """What each stage costs on so many traces, after the baseline."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_traces(traces := folder / "traces.jsonl", count, length, thinking=thinking)
        print(f"{count:,} traces, {traces.stat().st_size / 1e6:,.0f} MB", flush=True)
        with open(traces, encoding="utf-8") as lines:
            seconds = _seconds(lambda: sum(1 for _ in map(json.loads, lines)))
        costs = {"`json.loads`": Cost(seconds, 0, seconds)}
        for stage in stages:
            command = [sys.executable, "-m", "benchmarks.long_traces", "--run", stage, scratch]
            cost = run_measured(command)
            costs[stage] = replace(cost, seconds=float((folder / "seconds").read_text()))
            print(f"{stage}: {costs[stage].seconds:.1f} s, {cost.peak_gb:.2f} GB", file=sys.stderr)
    return costs


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--megabytes", type=float, default=1_000, help="of the longest traces")
    parser.add_argument("--length", type=int, default=100_000, help="characters in a trace")
    parser.add_argument("--until", choices=_STAGES, default="export", help="the last stage to run")
    parser.add_argument("--growth", action="store_true", help="compare with a tenth of the length")
    parser.add_argument("--together", action="store_true", help="build in one process, and export")
    parser.add_argument(
        "--untagged", action="store_true", help="no thinking tags, so that rules may mend the text"
    )
    parser.add_argument("--run", nargs=2, metavar=("STAGE", "FOLDER"), help="just run this stage")
    given = parser.parse_args()
    if given.run:
        folder = Path(given.run[1])
        (folder / "seconds").write_text(str(run_stage(given.run[0], folder)))
        return
    stages = ("build", "export") if given.together else _STAGES[: _STAGES.index(given.until) + 1]
    count = max(_SAMPLES, round(given.megabytes * 1e6 / given.length))
    long = measure(stages, count, given.length, not given.untagged)
    if given.growth:
        short = measure(stages, count, given.length // 10, not given.untagged)
        rows = [
            {
                "stage": stage,
                f"seconds at {given.length // 10:,}": short[stage].seconds,
                f"seconds at {given.length:,}": cost.seconds,
                "times as long": cost.seconds / short[stage].seconds,
            }
            for stage, cost in long.items()
        ]
    else:
        parsing, *_ = long.values()
        rows = [
            {
                "stage": stage,
                "seconds": long[stage].seconds,
                "times `json.loads` alone": round(long[stage].seconds / parsing.seconds),
                "peak GB": long[stage].peak_gb,
            }
            for stage in stages
        ]
    print_table(rows)


if __name__ == "__main__":
    main()
