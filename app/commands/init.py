"""`corrigo init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from corrigo.storage.errors import UserError, did_you_mean


def init(
    recipe: Annotated[
        str,
        typer.Argument(metavar="RECIPE", help="The file to write, or a ready recipe to copy."),
    ] = "recipe.yaml",
) -> None:
    """Write a commented recipe to start from."""
    from corrigo.pipelines.recipe.files import STARTER, ready_recipes

    ready = ready_recipes()
    if recipe in ready:
        source, target = ready[recipe], Path(f"{recipe}.yaml")
    elif recipe.endswith((".yaml", ".yml")):
        source, target = STARTER, Path(recipe)
    else:
        raise UserError(
            f"`{recipe}` is neither a .yaml file name nor a ready recipe. "
            + did_you_mean(recipe, ready)
        )
    if target.exists():
        raise UserError(f"{target} exists already. Move it, or name another file.")
    target.write_bytes(source.read_bytes())
    print(f"Wrote {target}. Edit it, then run: corrigo build {shlex.quote(str(target))} --dry-run")
