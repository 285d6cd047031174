"""`corrigo show`."""

from typing import Annotated

import typer

from corrigo.commands.options import AtOption, CorpusOption


def show(
    row_id: Annotated[
        str,
        typer.Argument(
            metavar="ID", help="A problem, attempt, correction or variant, or its start."
        ),
    ],
    at: AtOption = "latest",
    corpus: CorpusOption = "corpus",
) -> None:
    """Tell a row's story, from its source line to the training example."""
    from corrigo.storage.lineage import trace
    from corrigo.storage.store import open_store
    from corrigo.storage.versions import resolve
    from corrigo.story import print_story
    from corrigo.terminal import console

    store = open_store(corpus)
    print_story(console(), trace(store, resolve(store, at), row_id))
