"""`corrigo build`."""

from typing import Annotated

import typer

from corrigo.commands.options import CorpusOption, RecipeArgument, SetOption


def build(
    recipe: RecipeArgument,
    problems: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="Use these problems, not the recipe's.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Take only the first N problems.")
    ] = None,
    changes: SetOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the prompts and the likely cost. Ask no model.")
    ] = False,
    corpus: CorpusOption = "corpus",
) -> None:
    """Run a recipe, and commit the result as a new version."""
    from corrigo.pipelines.recipe_files import load_recipe
    from corrigo.pipelines.run import checked_build, estimate_build
    from corrigo.progress import TerminalProgress
    from corrigo.summary import print_summary
    from corrigo.terminal import console, printable

    loaded = load_recipe(recipe, problems=problems, limit=limit, changes=changes or ())
    try:
        with checked_build(loaded, corpus, TerminalProgress(), dry=dry_run) as started:
            if dry_run:
                print(printable(estimate_build(started)))
                return
            from corrigo.flows.build import run_as_flow

            outcome = run_as_flow(started)
    except KeyboardInterrupt:
        typer.echo(
            "Interrupted. Finished completions are in the journal: run the same command to resume.",
            err=True,
        )
        raise typer.Exit(1) from None
    print_summary(console(), started.draft.store, outcome, corpus)
