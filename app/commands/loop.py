"""`corrigo loop`."""

import json
from typing import Annotated

import typer

from corrigo.commands.build import build
from corrigo.commands.options import (
    CorpusOption,
    DryRunOption,
    LimitOption,
    ProblemsOption,
    RecipeArgument,
    SetOption,
    resumable,
)


def loop(
    recipe: RecipeArgument,
    rounds: Annotated[int, typer.Option(metavar="N", min=1, help="The most rounds.")] = 3,
    problems: ProblemsOption = None,
    limit: LimitOption = None,
    changes: SetOption = None,
    dry_run: DryRunOption = False,
    corpus: CorpusOption = "corpus",
) -> None:
    """Build, train and evaluate in rounds. With no `train` section, improve only the notes."""
    from corrigo.pipelines.recipe.files import load_recipe
    from corrigo.terminal.progress import TerminalProgress
    from corrigo.terminal.run_summary import gain, print_tool_use, rate
    from corrigo.terminal.tables import print_table
    from corrigo.terminal.text import console, print_next_steps, printable

    if dry_run:
        build(recipe, problems, limit, changes, dry_run=True, corpus=corpus)
        print(f"That is the build of one round in {rounds}, before notes, training and evaluation.")
        return
    loaded = load_recipe(recipe, problems=problems, limit=limit, changes=changes or ())
    out, progress = console(), TerminalProgress()
    with resumable():
        from corrigo.flows.loop import loop_flow

        looped = loop_flow(loaded, corpus, rounds, progress)
    rows = []
    for run in looped.rounds:
        m = json.loads(run.metrics)
        change = [gain(m), len(m["gained"]), len(m["lost"])] if "gain" in m else ["", "", ""]
        rows.append([run.round, run.version, rate(m, "pass@1") if run.scores else "", *change])
    if rows:
        out.print()
        print_table(["round", "version", "pass@1 (95%)", "change", "gained", "lost"], rows)
        print_tool_use("round", [(run.round, json.loads(run.metrics)) for run in looped.rounds])
    if looped.stopped:
        out.print(f"Stopped early: {looped.stopped}", style="yellow")
    if best := looped.best:
        which = "Best" if best.scores else "Last"
        what = best.checkpoint or (best.model if not best.round else f"the notes of {best.version}")
        out.print(printable(f"{which}: round {best.round}, {what}"), style="bold", soft_wrap=True)
        queries = ['sql "FROM rounds"', 'sql "SELECT action, status, reason FROM notes"']
        print_next_steps(out, queries, corpus)
