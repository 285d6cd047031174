"""How often the `evidence` locator names the first wrong turn of a search trace.

Errors are injected into FireAct's right traces, and into those of a corpus of yours with
`--corpus`. Models' own mistakes are scored against `search_labels.csv`, which is model-labelled.
Injections into questions whose id starts with 0 to 7 shaped the rules. The rest are held out.
"""

import asyncio
import csv
import random
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import corrigo
from benchmarks.harness import arguments, print_table
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage.history import versions
from corrigo.storage.ids import digest
from corrigo.storage.records.attempts import Attempt, Verdict
from corrigo.storage.records.problems import Problem
from corrigo.storage.records.segments import Role
from corrigo.storage.records.table import load
from corrigo.storage.stores.store import open_store
from corrigo.synth.diagnosis.calibration import TRUSTED
from corrigo.synth.tasks.search.evidence import Evidence
from corrigo.synth.tasks.search.index import Index
from corrigo.synth.tasks.search.injection import Run, Spoiler
from corrigo.synth.tasks.search.locator import first_wrong_turn
from corrigo.synth.tasks.search.passages import Passage
from corrigo.synth.tasks.search.tool import MALFORMED, query_of
from corrigo.synth.tasks.task import Task
from corrigo.synth.tasks.trace import Exchange, as_turns, reply
from corrigo.synth.tools.calls import calls_in
from corrigo.synth.tools.toolbox import used_in
from corrigo.synth.verifier import Verifier

LABELS = Path(__file__).with_name("search_labels.csv")
_ATTEMPTS = """
SELECT problem, attempt, attempt.id IN (SELECT subject_id FROM decisions) AS flagged
FROM attempts AS attempt JOIN problems AS problem ON problem.id = problem_id
WHERE purpose = 'plain' AND variant_id IS NULL ORDER BY attempt.id
"""
Traces = list[tuple[Problem, Attempt, bool]]


def traces_in(corpus: Path) -> Traces:
    rows = corrigo.open(corpus).sql(_ATTEMPTS).to_dicts()
    return [(load(Problem, r["problem"]), load(Attempt, r["attempt"]), r["flagged"]) for r in rows]


def over_observations(traces: Traces) -> Run:
    """FireAct's search engine is gone. In its place: BM25 over all that it ever returned."""
    outputs = (e.output for problem, one, _ in traces for e in Evidence.of(problem, one).trace)
    index = Index.of(Passage("", text.removeprefix("Observation:").strip()) for text in outputs)

    async def run(before: Sequence[Exchange], said: str) -> Exchange:
        query = " ".join(map(query_of, calls_in(said)))
        found = [passage.text for passage in index.search(query, 1)] if query else [MALFORMED]
        return Exchange(said, (reply(f"Observation: {next(iter(found), None)}\n", Role.USER),))

    return run


def with_its_tool(verifier: Verifier, problem: Problem) -> Run:
    (tool,) = verifier.kind.tools()

    async def run(before: Sequence[Exchange], said: str) -> Exchange:
        outputs = [await tool.run(call, used_in(before), problem) for call in calls_in(said)]
        return Exchange(said, tuple(reply(f"{output}\n", Role.TOOL) for output in outputs))

    return run


async def injected(traces: Traces, verifier: Verifier, run: Run | None) -> None:
    hits: dict[str, dict[bool, list[bool]]] = defaultdict(lambda: {False: [], True: []})
    for problem, right, flagged in traces:
        if right.verdict is not Verdict.CORRECT or flagged:
            continue
        trace, rng = Evidence.of(problem, right).trace, random.Random(right.id)
        tool = run or with_its_tool(verifier, problem)
        async for spoilt, label in Spoiler(
            problem, trace, right.answer or "", rng, tool
        ).versions():
            text = "".join(turn.said + turn.output for turn in spoilt)
            wrong = replace(right, response=text, turns=as_turns(spoilt))
            ruling = await verifier.acheck(problem, text, wrong.turns)
            if ruling.verdict is Verdict.WRONG:
                found = first_wrong_turn(Evidence.of(problem, wrong), ruling.answer)
                for row in (label.kind, "all", *["all, trusted"] * (found.confidence >= TRUSTED)):
                    hits[row][is_held_out(problem)].append(found.step == label.step)
                last = label.step == len(spoilt) - 1
                hits["all, by naming the last turn"][is_held_out(problem)].append(last)
    print_table(
        [
            {"Injected error": name, "Looked at": _share(by[False]), "Held out": _share(by[True])}
            for name, by in sorted(hits.items())
        ]
    )


def natural(traces: Traces) -> None:
    with LABELS.open() as file:
        labels = {row["trace"]: row["first_wrong_turn"] for row in csv.DictReader(file)}
    hits = defaultdict[str, list[bool]](list)
    for problem, attempt, _ in traces:
        if (label := labels.get(key_of(attempt))) is not None:
            found = first_wrong_turn(Evidence.of(problem, attempt), attempt.answer)
            for row in (found.kind, "all", *["all, trusted"] * (found.confidence >= TRUSTED)):
                hits[row].append(str(found.step) == label)
    heading = "Evidence in a model's own mistake"
    print_table([{heading: name, "Right": _share(hits[name])} for name in sorted(hits)])


def key_of(attempt: Attempt) -> str:
    """A label holds only for this very text, which another machine may not sample."""
    return digest(attempt.problem_id, attempt.response)


def is_held_out(problem: Problem) -> bool:
    return problem.id >= "8"


def _share(found: list[bool]) -> str:
    return f"{sum(found)} of {len(found)} ({sum(found) / max(len(found), 1):.0%})"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--corpus", type=Path, help="one that was built with native calls")
    options = parser.parse_args()
    recipe = {"attempts": options.data / "fireact", "task": {"kind": "search"}, "diagnose": {}}
    with tempfile.TemporaryDirectory() as folder:
        run_build(load_recipe(recipe), folder)
        traces = traces_in(Path(folder))
    asyncio.run(injected(traces, Verifier("search"), over_observations(traces)))
    if options.corpus:
        task = versions.resolve(open_store(options.corpus), "latest").recipe["task"]
        own = traces_in(options.corpus)
        asyncio.run(injected(own, Verifier(Task.model_validate(task)), None))
        traces += own
    natural(traces)


if __name__ == "__main__":
    main()
