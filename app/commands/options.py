"""Options that several commands share."""

from typing import Annotated

import typer

CorpusOption = Annotated[str, typer.Option("--corpus", metavar="DIR", help="The corpus's folder.")]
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
