"""Do notes help? SmolLM2-360M on held-out SVAMP problems, with and without them in the prompt.

The notes come from the policy's mistakes on generated word problems, with no teacher. One arm has
the notes that won their trial. The other has all that were proposed, which shows what trials are
worth. Every completion is journaled in `--corpus`, so a run that is cut short goes on where it was.
"""

import json
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import arguments, print_table
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.pipelines.stages.note_bank import open_bank
from corrigo.pipelines.training.evaluation import Evaluator
from corrigo.pipelines.training.problem_sets import problem_set
from corrigo.storage.draft import Draft
from corrigo.storage.records.notes import Note
from corrigo.storage.records.table import load
from corrigo.storage.stores.store import open_store
from corrigo.synth.notes.guiding import guided_prompt
from corrigo.synth.prompts import Prompts
from corrigo.terminal.progress import TerminalProgress
from corrigo.terminal.run_summary import gain, rate


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--problems", type=int, default=48, help="to draw and try notes on")
    parser.add_argument("--test", type=int, default=100, help="SVAMP problems")
    args = parser.parse_args()
    svamp = str(args.data / "svamp/SVAMP.json")
    recipe = load_recipe(
        {
            "problems": {"generator": "word_problems", "count": args.problems},
            "policy": {"model": "HuggingFaceTB/SmolLM2-360M-Instruct"},
            "task": {"answer_format": "free"},
            "generate": {"samples": 4, "max_tokens": 200},
            "diagnose": {"taxonomy": {}},
            "notes": {"proposals": 3, "share": 0.25},
            "evaluate": {"problems": svamp, "limit": args.test, "samples": 2, "branching": 0},
        }
    )
    store, progress = open_store(args.corpus), TerminalProgress()
    manifest = run_build(recipe, args.corpus, progress).manifest
    corpus, tested = Draft(store, manifest), problem_set(recipe, store, manifest, progress)
    proposed = [load(Note, row) for row in corpus.rows("FROM notes WHERE status <> 'refused'")]
    print_table([{"note": n.action, "status": n.status, "trial": n.reason} for n in proposed])

    accepted = open_bank(recipe, corpus)
    questions = {row["id"]: row["question"] for row in corpus.rows("FROM problems")}
    banks = {
        "no notes": replace(accepted, notes=()),
        "the accepted notes": accepted,
        "every proposed note": replace(accepted, notes=tuple(proposed), questions=questions),
    }
    evaluator = Evaluator(
        recipe=recipe, corpus=str(store), version=manifest.name, tested=tested, progress=progress
    )
    assert recipe.policy is not None
    base, rows = evaluator.measure(recipe.policy), []
    for name, bank in banks.items():
        shown = bank.retrieve(tested.problems)
        prompts = {
            problem.id: guided_prompt(Prompts(recipe.prompts), recipe.task, problem, notes)
            for problem, notes in zip(tested.problems, shown, strict=True)
        }
        scores = json.loads(evaluator.measure(recipe.policy, against=base, prompts=prompts).metrics)
        rows.append(
            {
                "prompt": name,
                "problems shown one": sum(map(bool, shown)),
                "pass@1": rate(scores, "pass@1"),
                "change": gain(scores) if any(shown) else "",
            }
        )
    print_table(rows)


if __name__ == "__main__":
    main()
