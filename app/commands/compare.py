"""`corrigo compare`."""

from typing import Annotated

import typer

from corrigo.commands.options import (
    CorpusOption,
    DryRunOption,
    LimitOption,
    ProblemsOption,
    RecipeArgument,
    SetOption,
    resumable,
)


def compare(
    recipe: RecipeArgument,
    problems: ProblemsOption = None,
    limit: LimitOption = None,
    changes: SetOption = None,
    dry_run: DryRunOption = False,
    no_test: Annotated[
        bool, typer.Option("--no-test", help="Stop after validation, and leave the test unspent.")
    ] = False,
    corpus: CorpusOption = "corpus",
) -> None:
    """Train on the recipe's data and on plain rejection sampling, and say which is better."""
    from corrigo.pipelines.recipe.files import load_recipe
    from corrigo.terminal.comparison_summary import print_comparison, print_plan
    from corrigo.terminal.progress import TerminalProgress
    from corrigo.terminal.text import console, print_next_steps

    loaded = load_recipe(recipe, problems=problems, limit=limit, changes=changes or ())
    with resumable():
        if dry_run:
            from corrigo.pipelines.comparison.estimate import plan

            print_plan(plan(loaded, corpus, TerminalProgress(), testing=not no_test))
            return
        from corrigo.flows.compare import compare_flow

        results = compare_flow(loaded, corpus, TerminalProgress(), testing=not no_test)
    print_comparison(results)
    print_next_steps(console(), ["report", 'sql "FROM comparisons"'], corpus)
