"""`corrigo build`."""

from corrigo.commands.options import (
    CorpusOption,
    DryRunOption,
    LimitOption,
    ProblemsOption,
    RecipeArgument,
    SetOption,
    resumable,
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
    from corrigo.flows.launch import launch_build
    from corrigo.pipelines.recipe.files import load_recipe
    from corrigo.pipelines.run import checked_build, estimate_build, run_build
    from corrigo.terminal.build_summary import print_summary
    from corrigo.terminal.progress import TerminalProgress
    from corrigo.terminal.text import console, printable

    loaded = load_recipe(recipe, problems=problems, limit=limit, changes=changes or ())
    progress = TerminalProgress()
    with resumable():
        if dry_run:
            with checked_build(loaded, corpus, progress, dry=True) as started:
                print(printable(estimate_build(started)))
            return
        outcome = run_build(loaded, corpus, progress, launch_build)
    print_summary(console(), outcome, corpus)
