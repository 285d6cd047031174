"""Corrections against plain resampling at equal generated tokens, on problems never solved.

The problems are the first GSM8K training problems that SmolLM2-360M fails 8 times out of 8.
Every completion is journaled in `--corpus`, so a run that is cut short goes on where it was.
"""

import asyncio
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from benchmarks.harness import arguments, print_table
from corrigo.pipelines.build import Build, start_build
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.corrections import Correction, Rejection
from corrigo.storage.records.decisions import Decision
from corrigo.storage.records.diagnoses import Diagnosis
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Kind, Origin
from corrigo.storage.records.table import load
from corrigo.synth.corrections.case import Case
from corrigo.synth.corrections.correcting import Record, correct
from corrigo.synth.corrections.leaks import leaks
from corrigo.synth.corrections.registry import methods_for
from corrigo.synth.corrections.rollouts import is_sound
from corrigo.synth.corrections.settings import CorrectSettings
from corrigo.synth.engines.protocol import Finish
from corrigo.synth.kit import Kit
from corrigo.synth.tasks.maths.equations import equations
from corrigo.synth.tasks.maths.repair.case import MathCase
from corrigo.terminal.progress import TerminalProgress

POLICY = {"engine": "transformers", "model": "HuggingFaceTB/SmolLM2-360M-Instruct"}
SAMPLES = 8
_METHODS = ["exact_fix", "fix_and_continue", "fresh_restart"]
# One attempt a problem, chosen as the stage would: the one with the surest diagnosis.
_HARD = """
SELECT problem, arg_max({'attempt': attempt, 'diagnosis': diagnosis}, (confidence, attempt.id))
    FILTER (confidence IS NOT NULL) AS chosen
FROM problems AS problem
JOIN attempts AS attempt ON attempt.problem_id = problem.id
LEFT JOIN diagnoses AS diagnosis ON diagnosis.attempt_id = attempt.id
GROUP BY problem
HAVING NOT bool_or(verdict = 'correct')
ORDER BY min(problem.line) LIMIT $count
"""


@dataclass(frozen=True)
class Sample:
    tokens: int
    solved: bool
    copied: int = 0
    """Words of the reference that it was given."""


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--pool", type=int, default=134, help="problems to sample 8 times")
    parser.add_argument("--problems", type=int, default=100, help="hard problems to work on")
    parser.add_argument("--methods", nargs="+", default=_METHODS)
    parser.add_argument("--teacher", help="a model for the methods that can use one")
    parser.add_argument("--no-baselines", action="store_true")
    args = parser.parse_args()
    recipe: dict[str, Any] = {
        "problems": str(args.data / "gsm8k/train.jsonl"),
        "limit": args.pool,
        "policy": POLICY,
        "task": {"answer_format": "free"},
        "generate": {"samples": SAMPLES, "temperature": 0.7, "max_tokens": 256},
        "diagnose": {},
    }
    run_build(load_recipe(recipe), args.corpus, TerminalProgress())
    if args.teacher:
        recipe["teacher"] = POLICY | {"model": args.teacher}
    with start_build(load_recipe(recipe), args.corpus) as build:
        asyncio.run(compare(build, args.problems, args.methods, not args.no_baselines))


async def compare(build: Build, size: int, names: Sequence[str], baselines: bool) -> None:
    rows = list(build.draft.rows(_HARD, count=size))
    problems = [load(Problem, row["problem"]) for row in rows]
    # A problem with no diagnosed attempt stays in the count, as one left unsolved.
    cases = [
        MathCase(
            problem=problem,
            attempt=load(Attempt, row["chosen"]["attempt"]),
            diagnosis=load(Diagnosis, row["chosen"]["diagnosis"]),
            settings=CorrectSettings(),
        )
        for problem, row in zip(problems, rows, strict=True)
        if row["chosen"]
    ]
    print(f"{len(problems)} problems failed {SAMPLES} times; {len(cases)} have a diagnosis\n")
    async with build.kit("benchmark") as kit:
        results = await asyncio.gather(*(_run(kit, cases, name) for name in names))
        table = [_summary(name, records) for name, records in zip(names, results, strict=True)]
        print_table(table)
        for row in table:
            if baselines and row["tokens"]:
                print_table(await _baselines(kit, cases, row))


async def _run(kit: Kit, cases: Sequence[Case], name: str) -> list[Record]:
    methods = methods_for(name, ["policy", *(["teacher"] if kit.teacher else [])], kit.kind)
    results = await asyncio.gather(*(correct(kit, case, [methods]) for case in cases))
    return [record for records in results for record in records]


def _summary(name: str, records: Sequence[Record]) -> dict[str, Any]:
    for record in records:
        if isinstance(record, Exception):
            raise record
    kept = [record for record in records if isinstance(record, Correction)]
    tokens = sum(r.generated_tokens for r in records if isinstance(r, Correction | Rejection))
    solved = [row for row in kept if _policy_calculates(row)]
    words = Counter[bool]()
    for segment in (s for row in kept for s in row.segments if s.train):
        words[segment.origin is Origin.REFERENCE] += len(segment.text.split())
    gates = Counter(record.filter for record in records if isinstance(record, Decision))
    return {
        "method": name,
        "kept": len(kept),
        "tokens": tokens,
        "tokens a row": round(tokens / len(kept)) if kept else "-",
        "solved": len(solved),
        "solved without the reference": sum(not _uses_reference(row) for row in solved),
        "trained words copied": f"{words[True] / max(1, words.total()):.0%}",
        "rejected by": ", ".join(f"{gate} {n}" for gate, n in gates.most_common()),
    }


def _policy_calculates(row: Correction) -> bool:
    """Whether a whole calculation of the policy's own follows all the inserted text."""
    if not row.finished:
        return any(map(equations, json.loads(row.evidence).get("continuations", ())))
    last = row.segments[-1]
    own = last.kind is Kind.CONTINUATION and last.origin is Origin.POLICY
    return own and bool(equations(last.text))


def _uses_reference(row: Correction) -> bool:
    return "uses_reference" in json.loads(row.evidence)


async def _baselines(kit: Kit, cases: Sequence[Case], row: dict[str, Any]) -> list[dict[str, Any]]:
    async def plain(case: Case, turn: int) -> Sample:
        return await _sample(kit, case, "", turn, checked=False)

    async def plain_checked(case: Case, turn: int) -> Sample:
        return await _sample(kit, case, "", turn, checked=True)

    async def given_a_start(case: Case, turn: int) -> Sample:
        # Like a retried fix, each turn gives one more step, and never one that holds the answer.
        steps = case.routes[0].steps[: turn + 1] if case.routes else ()
        starts = accumulate(f"{step}\n" for step in steps)
        fair = [start for start in starts if not await leaks(kit, case, start)]
        return await _sample(kit, case, fair[-1] if fair else "", turn, checked=True)

    table: list[dict[str, Any]] = [
        {"arm": row["method"], "tokens": row["tokens"], "solved": row["solved"], "words given": "-"}
    ]
    for name, draw in {
        "resampling, any right answer": plain,
        "resampling, same checks": plain_checked,
        "the reference's start, same checks": given_a_start,
    }.items():
        share = row["tokens"] / len(cases)
        drawn = await asyncio.gather(*(_until_solved(case, share, draw) for case in cases))
        solved = [samples[-1] for samples in drawn if samples[-1].solved]
        table.append(
            {
                "arm": name,
                "tokens": sum(sample.tokens for samples in drawn for sample in samples),
                "solved": len(solved),
                "words given": sum(sample.copied for sample in solved),
            }
        )
    return table


async def _sample(kit: Kit, case: Case, start: str, turn: int, *, checked: bool) -> Sample:
    assert kit.policy is not None
    request = kit.request(case.attempt.prompt, purpose="baseline", prefix=start, sample=turn)
    reply = await kit.policy.complete(request)
    ruling = await kit.verifier.acheck(case.problem.answer, start + reply.text)
    solved = reply.finish is Finish.STOP and ruling.verdict is Verdict.CORRECT
    if checked:
        solved &= bool(equations(reply.text)) and is_sound(case, start + reply.text, len(start))
    return Sample(reply.completion_tokens, solved, len(start.split()))


async def _until_solved(
    case: Case, tokens: float, draw: Callable[[Case, int], Awaitable[Sample]]
) -> list[Sample]:
    """A sample that starts within the problem's share of tokens may end beyond it."""
    samples: list[Sample] = []
    while tokens > 0 and not (samples and samples[-1].solved):
        samples.append(await draw(case, len(samples)))
        tokens -= max(1, samples[-1].tokens)
    return samples


if __name__ == "__main__":
    main()
