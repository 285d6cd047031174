"""`corrigo build`."""

from corrigo.commands.interruption import resumable
from corrigo.commands.options import (
    CorpusOption,
    DryRunOption,
    LimitOption,
    ProblemsOption,
    RecipeArgument,
    SetOption,
)


def build(
    recipe: RecipeArgument,
    problems: ProblemsOption = None,
    limit: LimitOption = None,
    changes: SetOption = None,
    dry_run: DryRunOption = False,
    corpus: CorpusOption = "corpus",
) -> None:
    """Run a recipe, and commit the result as a new version."""
    from corrigo.pipelines.recipe.files import load_recipe
    from corrigo.pipelines.run import checked_build, estimate_build
    from corrigo.terminal.build_summary import print_summary
    from corrigo.terminal.progress import TerminalProgress
    from corrigo.terminal.text import console, printable

    loaded = load_recipe(recipe, problems=problems, limit=limit, changes=changes or ())
    progress = TerminalProgress()
    with resumable(), checked_build(loaded, corpus, progress, dry=dry_run) as started:
        if dry_run:
            print(printable(estimate_build(started)))
            return
        from corrigo.flows.build import run_as_flow

        outcome = run_as_flow(started)
    print_summary(console(), outcome, corpus)
