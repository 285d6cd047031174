"""What Ctrl-C does to a long command."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("Interrupted. Finished work is kept: run the same command to resume.", err=True)
        raise typer.Exit(1) from None
