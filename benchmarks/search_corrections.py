"""The three families on search traces, against plain resampling at equal generated tokens.

A small model answers HotpotQA's questions by searching their passages. Each family then works on
the questions that no sample solved. Resampling gets those same questions in turn, until it has
generated as many tokens. Every completion is journaled in `--corpus`, so a run can be resumed.
"""

import asyncio
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import corrigo
from benchmarks.harness import arguments, print_table
from corrigo.pipelines.build import Build, start_build
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.table import load
from corrigo.synth.generation import sample_attempt
from corrigo.terminal.progress import TerminalProgress

_UNSOLVED = "SELECT problem_id FROM attempts GROUP BY ALL HAVING NOT bool_or(verdict = 'correct')"
_FAMILIES = f"""
WITH tries AS (
    SELECT family, problem_id, generated_tokens, true AS kept FROM corrections UNION ALL
    SELECT family, problem_id, generated_tokens, false FROM rejections
)
SELECT coalesce(family, 'all three') AS arm, count(*) AS tries, count_if(kept)::INT AS kept,
    sum(generated_tokens) FILTER (problem_id IN ({_UNSOLVED}))::INT AS tokens,
    count(DISTINCT problem_id) FILTER (kept AND problem_id IN ({_UNSOLVED})) AS rescued
FROM tries GROUP BY ROLLUP (family) ORDER BY family
"""
_GATES = """
SELECT method, filter AS gate, count(*) AS rejected
FROM rejections JOIN decisions ON subject_id = id GROUP BY ALL ORDER BY ALL
"""
_WORKED_ON = f"""
FROM problems WHERE id IN ({_UNSOLVED}) AND id IN (SELECT problem_id FROM diagnoses) ORDER BY id
"""
_BATCH = 10


def recipe_for(data: Path, questions: int, samples: int, tries: int) -> dict[str, Any]:
    model = "ibm-granite/granite-4.0-350m"
    return {
        "problems": data / "multihop/hotpotqa.json",
        "limit": questions,
        "policy": {"engine": "transformers", "model": model, "dtype": "int8", "cache_gb": 0.7},
        "task": {
            "kind": "search",
            "passages": {"results": 2},
            "tools": {"max_calls": 4, "output_characters": 600},
        },
        "generate": {"samples": samples, "temperature": 0.7, "max_tokens": 160},
        "diagnose": {},
        "correct": {"per_problem": 1, "tries": tries} if tries else None,
    }


async def resample(
    build: Build, problems: Sequence[Problem], first: int, tokens: int
) -> list[tuple[Attempt, bool]]:
    """Samples in the order drawn, each with whether it is right and would pass the same flags."""
    drawn: list[tuple[Attempt, bool]] = []
    async with build.kit("benchmark") as kit:
        for index in count(first):
            solved = {attempt.problem_id for attempt, sound in drawn if sound}
            left = [problem for problem in problems if problem.id not in solved]
            for start in range(0, max(len(left), 1), _BATCH):
                if not left or sum(one.completion_tokens or 0 for one, _ in drawn) >= tokens:
                    return drawn
                batch = left[start : start + _BATCH]
                samples = (sample_attempt(kit, problem, index=index) for problem in batch)
                for problem, attempt in zip(batch, await asyncio.gather(*samples), strict=True):
                    doubts = (flag(problem, attempt, 1, 1) for flag in kit.kind.flags.values())
                    drawn.append((attempt, attempt.verdict is Verdict.CORRECT and not any(doubts)))
    return drawn


def rescued_within(drawn: Sequence[tuple[Attempt, bool]], tokens: int) -> int:
    """A sample that starts within the tokens may end beyond them."""
    rescued = 0
    for attempt, sound in drawn:
        rescued += sound and tokens > 0
        tokens -= attempt.completion_tokens or 0
    return rescued


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--questions", type=int, default=60)
    parser.add_argument("--samples", type=int, default=1)
    parser.add_argument("--tries", type=int, default=1, help="0 only samples and diagnoses")
    options = parser.parse_args()
    recipe = load_recipe(
        recipe_for(options.data, options.questions, options.samples, options.tries)
    )
    run_build(recipe, options.corpus, TerminalProgress())
    corpus = corrigo.open(options.corpus)
    print_table(corpus.sql("SELECT verdict, count(*) AS n FROM attempts GROUP BY ALL").to_dicts())
    if not options.tries:
        return
    print_table(corpus.sql(_GATES).to_dicts())
    arms = corpus.sql(_FAMILIES).to_dicts()
    problems = [load(Problem, row) for row in corpus.sql(_WORKED_ON).to_dicts()]
    print(f"{len(problems)} questions are unsolved and have a diagnosis.\n", flush=True)
    print_table(arms)
    with start_build(recipe, options.corpus) as build:
        for arm in sorted(arms, key=lambda arm: arm["tokens"] or 0):
            drawn = asyncio.run(resample(build, problems, options.samples, arm["tokens"] or 0))
            rescued = rescued_within(drawn, arm["tokens"] or 0)
            print(f"Resampling with the tokens of {arm['arm']}: {rescued} rescued", flush=True)


if __name__ == "__main__":
    main()
