"""What several commands share: their options, and what Ctrl-C does to a long one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

CorpusOption = Annotated[
    str, typer.Option("--corpus", metavar="DIR", help="A folder, or s3://bucket/prefix.")
]
AtOption = Annotated[
    str, typer.Option("--at", metavar="VERSION", help="A version such as v3, a tag, or latest.")
]
RecipeArgument = Annotated[
    str, typer.Argument(metavar="RECIPE", help="A YAML file, or a ready recipe such as demo.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY.PATH=VALUE", help="Change a recipe setting. Repeatable."),
]
ProblemsOption = Annotated[
    str | None, typer.Option(metavar="SOURCE", help="Use these problems, not the recipe's.")
]
LimitOption = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Take only the first N problems.")
]
DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="Show the prompts and the likely cost. Ask no model.")
]


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("Interrupted. Finished work is kept: run the same command to resume.", err=True)
        raise typer.Exit(1) from None
