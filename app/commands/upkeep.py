"""`corrigo check` and `gc`."""

from typing import Annotated

import typer

from corrigo.commands.options import CorpusOption


def check(corpus: CorpusOption = "corpus") -> None:
    """Verify every version's hashes and references. Exits with 1 if one is damaged."""
    from corrigo.storage.history.integrity import find_faults
    from corrigo.storage.stores.store import open_store

    faults = find_faults(open_store(corpus))
    for name, found in faults.items():
        print(f"{name}: {'damaged' if found else 'ok'}", *found, sep="\n  ")
    if any(faults.values()):
        raise typer.Exit(1)


def gc(
    keep: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Also remove untagged versions but the newest N."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the files. Delete none.")
    ] = False,
    corpus: CorpusOption = "corpus",
) -> None:
    """Delete files that no version or running build needs. The journal stays."""
    from corrigo.storage.history.garbage import collect, find_garbage
    from corrigo.storage.stores.store import open_store

    store = open_store(corpus)
    garbage = find_garbage(store, keep)
    if dry_run:
        for file in garbage.files:
            print(file.path)
    else:
        collect(store, garbage)
    size = sum(file.size for file in garbage.files) / 1e6
    names = ", ".join(f"v{number}" for number in garbage.versions)
    print(
        f"{'Would delete' if dry_run else 'Deleted'} {len(garbage.files):,} files ({size:,.1f} MB)"
        + (f", and with them {names}." if names else ".")
    )
