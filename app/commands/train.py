"""`corrigo train`."""

import shlex
from typing import Annotated

import typer

from corrigo.commands.options import AtOption, CorpusOption, RecipeArgument, SetOption, resumable
from corrigo.storage.errors import UserError


def train(
    recipe: RecipeArgument,
    at: AtOption = "latest",
    changes: SetOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check packages, memory and lengths. Train nothing.")
    ] = False,
    corpus: CorpusOption = "corpus",
) -> None:
    """Train on a version: SFT, then RL, with an evaluation before and after each."""
    from corrigo.pipelines.recipe.files import load_recipe
    from corrigo.storage.history import versions
    from corrigo.storage.stores.store import open_store
    from corrigo.terminal.progress import TerminalProgress
    from corrigo.terminal.run_summary import print_evaluations, print_training
    from corrigo.terminal.text import console, print_next_steps

    loaded = load_recipe(recipe, changes=changes or (), building=False)
    if dry_run:
        from corrigo.pipelines.training.dry_run import review_training
        from corrigo.terminal.training_review import print_review

        print_review(review := review_training(loaded, corpus, at, TerminalProgress()))
        if review.faults:
            raise UserError("\n".join(["Training would fail.", *(f"- {f}" for f in review.faults)]))
        print("No fault found. `corrigo gpu-check` tries the GPU paths themselves.")
        return
    version = versions.resolve(open_store(corpus), at).name
    with resumable():
        from corrigo.flows.train import train_flow

        runs = train_flow(loaded, corpus, version, TerminalProgress())
    evaluations = [run for run in runs if run.stage == "eval"]
    print_training([run for run in runs if run.stage != "eval"])
    print_evaluations(evaluations, [run.after or "" for run in evaluations])
    policy = shlex.quote(f"policy.model={runs[-1].checkpoint}")
    print_next_steps(console(), ["report", f"build {shlex.quote(recipe)} --set {policy}"], corpus)
