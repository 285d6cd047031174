"""The command line."""

import atexit
import errno
import gc as collector
import os
import sys
from typing import Annotated

import typer

from corrigo.commands.build import build
from corrigo.commands.compare import compare
from corrigo.commands.evaluate import evaluate
from corrigo.commands.export import export
from corrigo.commands.gpu_check import gpu_check
from corrigo.commands.history import diff, log, tag
from corrigo.commands.init import init
from corrigo.commands.loop import loop
from corrigo.commands.report import report
from corrigo.commands.schedule import schedule
from corrigo.commands.show import show
from corrigo.commands.sql import sql
from corrigo.commands.train import train
from corrigo.commands.upkeep import check, gc
from corrigo.storage.errors import CorrigoError, UserError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    init,
    build,
    schedule,
    sql,
    show,
    report,
    export,
    train,
    loop,
    compare,
    gpu_check,
    log,
    diff,
    tag,
    check,
    gc,
):
    app.command()(command)
app.command("eval")(evaluate)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("corrigo"))
        raise typer.Exit


@app.callback()
def _corrigo(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Turn a language model's own mistakes into verified training data."""


def main() -> None:
    # Prefect's import makes so many objects that collecting among them, now and at exit, takes
    # most of a second.
    collector.set_threshold(50_000)
    atexit.register(collector.freeze)
    try:
        app(prog_name="corrigo")
    except CorrigoError as error:
        _fail(str(error), 2 if isinstance(error, UserError) else 1)
    except OSError as error:
        # A full disk or a folder that may not be written is no fault in the code.
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            _fail(f"{os.strerror(error.errno)}. Committed versions are unharmed.", 1)
        if error.filename is None:
            raise
        _fail(f"{error.filename}: {error.strerror}.", 2)


def _fail(message: str, status: int) -> None:
    from corrigo.terminal.text import printable

    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
