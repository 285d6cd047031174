"""`corrigo report`."""

from pathlib import Path
from typing import Annotated

import typer

from corrigo.commands.options import AtOption, CorpusOption
from corrigo.storage.errors import UserError
from corrigo.storage.local_files import written_whole


def report(
    at: AtOption = "latest",
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path(
        "report.html"
    ),
    corpus: CorpusOption = "corpus",
) -> None:
    """Write one HTML page about a version, which opens with no network."""
    from corrigo.storage.history.integrity import reading
    from corrigo.storage.history.versions import resolve
    from corrigo.storage.outputs import check_output
    from corrigo.storage.stores.store import open_store

    store = open_store(corpus)
    manifest = resolve(store, at)
    if out.is_dir():
        raise UserError(f"--out {out} is a folder. Name a file, such as {out / 'report.html'}.")
    check_output(store, out)
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out {out}: the name should end in .html.")

    from corrigo.report.page import render

    with reading(store, manifest), written_whole(out) as partial:
        partial.write_bytes(render(store, manifest).encode(errors="replace"))
    print(out)
