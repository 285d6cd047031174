"""`corrigo export`."""

import sys
from collections.abc import Iterator
from typing import Annotated, TypeVar

import typer

from corrigo.commands.options import AtOption, CorpusOption
from corrigo.storage.errors import UserError

_Row = TypeVar("_Row")
_FORMATS = (
    "trl-sft, prompt-completion, trl-dpo, trl-grpo, stepwise, verl-rl, verl-sft, sharegpt, "
    "openai, hf, harbor or notes."
)


def export(
    format: Annotated[str, typer.Argument(metavar="FORMAT", help=_FORMATS)],
    out: Annotated[
        str,
        typer.Option(metavar="PATH", help="A folder, or one .parquet, .jsonl or .csv file."),
    ],
    at: AtOption = "latest",
    where: Annotated[
        str | None,
        typer.Option(metavar="SQL", help="A condition on the rows of the format's view."),
    ] = None,
    tokenizer: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The model to be trained, if it is not the policy."),
    ] = None,
    max_length: Annotated[
        int | None,
        typer.Option(metavar="TOKENS", help="Leave out and report longer rows. None is ever cut."),
    ] = None,
    mix: Annotated[
        str | None,
        typer.Option(metavar="SHARES", help="Shares by method or family: reflection=2,plain=1."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed of the shuffle.")] = 0,
    split: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="train or validation. By default a folder gets both, a file train."
        ),
    ] = None,
    shard_rows: Annotated[
        int | None, typer.Option(metavar="N", help="Start a new file after so many rows.")
    ] = None,
    rungs: Annotated[
        str | None,
        typer.Option(metavar="WHICH", help="RL formats: start (the default), open or all."),
    ] = None,
    view: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="hf: sft (the default), rl, preferences or step_labels. "
            "hf and RL formats: recovery_prompts.",
        ),
    ] = None,
    render: Annotated[
        str | None,
        typer.Option(
            metavar="FORM",
            help="Corrections as a clean path, or with the wrong step and its reflection: "
            "path or reflection. By default, as the recipe chose.",
        ),
    ] = None,
    push: Annotated[
        str | None,
        typer.Option(metavar="OWNER/NAME", help="hf: upload to the Hub. A new dataset is private."),
    ] = None,
    corpus: CorpusOption = "corpus",
) -> None:
    """Write a version's training data in the shape that a trainer takes."""
    from pathlib import Path

    from corrigo.storage.history import versions
    from corrigo.storage.stores.store import open_store
    from corrigo.train import exports
    from corrigo.train.exports.files import SUFFIXES
    from corrigo.train.exports.formats import hub
    from corrigo.train.exports.options import parse_mix

    options = exports.Options(
        where=where,
        tokenizer=tokenizer,
        max_length=max_length,
        mix=None if mix is None else parse_mix(mix),
        seed=seed,
        split=split,
        shard_rows=shard_rows,
        rungs=rungs,
        view=view,
        render=render,
    )
    if push is not None:
        if format != "hf" or Path(out).suffix.lower() in SUFFIXES:
            raise UserError("--push uploads a folder in the format `hf`. Ask for both.")
        hub.check_repository(push)
    store = open_store(corpus)
    manifest = versions.resolve(store, at)
    done = exports.export(
        store,
        manifest,
        format,
        out,
        options,
        watch=_counted,
    )
    for note in done.notes:
        typer.echo(note, err=True)
    typer.echo(f"Exported {manifest.name} as {format}:")
    for file in done.files:
        typer.echo(f"  {done.folder / file.name}  ({file.split}, rows: {file.rows:,})")
    for name in done.companions:
        typer.echo(f"  {done.folder / name}")
    if push is not None:
        typer.echo(f"Pushed to {hub.push(done.folder, push, f'Export {manifest.name}')}")


def _counted(rows: Iterator[_Row]) -> Iterator[_Row]:
    """Show on a terminal how many rows have passed."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = ("{task.completed:,} rows", TimeElapsedColumn())
    console, quiet = Console(stderr=True), not sys.stderr.isatty()
    with Progress(*columns, console=console, transient=True, disable=quiet) as progress:
        yield from progress.track(rows)
