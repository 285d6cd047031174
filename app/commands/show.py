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
    from corrigo.storage.history.versions import resolve
    from corrigo.storage.sql.lineage import trace
    from corrigo.storage.stores.store import open_store
    from corrigo.terminal.lineage import print_story
    from corrigo.terminal.text import console

    store = open_store(corpus)
    print_story(console(), trace(store, resolve(store, at), row_id))
