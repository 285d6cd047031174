"""`corrigo schedule`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from corrigo.commands.options import CorpusOption, RecipeArgument, SetOption
from corrigo.storage.errors import UserError


def schedule(
    recipe: RecipeArgument,
    cron: Annotated[str, typer.Option(metavar="EXPR", help="When to build, such as '0 2 * * *'.")],
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Such as Europe/Paris.")] = "UTC",
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The deployment's name in Prefect.")
    ] = None,
    changes: SetOption = None,
    train: Annotated[
        bool, typer.Option("--train", help="Train on each new version that passes the checks.")
    ] = False,
    retries: Annotated[
        int, typer.Option(metavar="N", min=0, help="Tries after a stage fails, a minute apart.")
    ] = 2,
    corpus: CorpusOption = "corpus",
) -> None:
    """Build on a schedule, as a Prefect deployment, until stopped."""
    from corrigo.pipelines.checks import validate_checks
    from corrigo.pipelines.recipe.files import load_recipe
    from corrigo.storage.history.versions import check_tag_name, version_numbers
    from corrigo.storage.ids import digest
    from corrigo.storage.secrets import secrets_in
    from corrigo.storage.stores.store import open_store
    from corrigo.terminal.progress import TerminalProgress

    # Files and models may arrive later. Whatever else would fail each run fails now.
    loaded, store = load_recipe(recipe, changes=changes or ()), open_store(corpus)
    secrets = secrets_in(loaded.model_dump(mode="json"))
    if any(secret in change for secret in secrets for change in changes or ()):
        raise UserError("Prefect stores and shows each --set. Put the key in the recipe instead.")
    version_numbers(store)
    validate_checks(store, loaded.checks, loaded.tag)
    if loaded.tag is not None:
        check_tag_name(loaded.tag)

    from corrigo.flows.scheduled import vet
    from corrigo.flows.serving import serve_schedule

    for warning in vet(loaded, corpus, train=train):
        TerminalProgress().warn(warning)
    file = Path(recipe).expanduser()
    parameters = {
        "recipe": str(file.absolute()) if file.is_file() else recipe,
        "corpus": str(store),
        "changes": changes or [],
        "train": train,
        "retries": retries,
    }
    # Two corpora whose recipes have one name must not take over each other's deployment.
    usual = "-".join([*re.findall(r"\w+", file.stem), digest(str(store))[:6]])
    serve_schedule(name or usual, cron, timezone, parameters, lambda s: typer.echo(s, err=True))
