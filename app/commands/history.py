"""`corrigo log`, `diff` and `tag`."""

from typing import Annotated

import typer

from corrigo.commands.options import CorpusOption
from corrigo.storage.errors import CorrigoError, UserError

_COUNTED = ("problems", "attempts", "corrections")


def log(corpus: CorpusOption = "corpus") -> None:
    """List the versions, newest first."""
    from corrigo.storage.history import versions
    from corrigo.storage.stores.store import open_store
    from corrigo.terminal.tables import print_table

    store = open_store(corpus)
    tags, latest_seen = versions.tags(store), False
    rows: list[list[object]] = []
    for number in reversed(versions.existing_numbers(store)):
        marks = [name for name, tagged in tags.items() if tagged == number]
        try:
            manifest = versions.read_version(store, number)
        except UserError:
            raise
        except CorrigoError as error:
            typer.echo(f"Warning: {error}", err=True)
            latest_seen = True
            continue
        if not manifest.passed:
            marks.insert(0, "FAILED CHECKS")
        elif manifest.arm:
            marks.insert(0, f"arm {manifest.arm}")
        elif not latest_seen:
            marks.insert(0, "latest")
            latest_seen = True
        counts = [manifest.counts.get(table, 0) for table in _COUNTED]
        created = manifest.created[:19].replace("T", " ")
        tokens = int(manifest.usage.get("completion_tokens", 0))
        rows.append([manifest.name, created, *counts, tokens, ", ".join(marks)])
    print_table(["version", "created (UTC)", *_COUNTED, "new tokens", "tags"], rows)


def diff(
    before: Annotated[str, typer.Argument(metavar="A", help="The earlier version.")],
    after: Annotated[str, typer.Argument(metavar="B", help="The later version.")] = "latest",
    corpus: CorpusOption = "corpus",
) -> None:
    """Compare two versions: rows, recipe, pass rates and error mix."""
    from corrigo.storage.history.comparison import compare
    from corrigo.storage.history.versions import resolve
    from corrigo.storage.stores.store import open_store
    from corrigo.terminal.tables import print_table

    store = open_store(corpus)
    old, new = resolve(store, before), resolve(store, after)
    changes = compare(store, old, new)
    if changes.rows:
        rows = [(name, c.added, c.removed, c.changed) for name, c in changes.rows.items()]
        print_table(["table", "added", "removed", "changed"], rows)
    else:
        print(f"{old.name} and {new.name} hold the same rows.")
    for title, pairs in (
        ("recipe", changes.recipe),
        ("pass rate", changes.pass_rates),
        ("share of errors", changes.error_shares),
    ):
        if pairs:
            print()
            print_table([title, old.name, new.name], [(key, *pair) for key, pair in pairs.items()])


def tag(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The tag. An existing one is moved.")],
    version: Annotated[str, typer.Argument(metavar="VERSION")] = "latest",
    delete: Annotated[bool, typer.Option("--delete", help="Remove the tag.")] = False,
    corpus: CorpusOption = "corpus",
) -> None:
    """Give a version a name. `gc` never removes a tagged version."""
    from corrigo.storage.history import versions
    from corrigo.storage.stores.store import open_store

    store = open_store(corpus)
    if delete:
        versions.delete_tag(store, name)
        print(f"Removed the tag {name}.")
        return
    manifest, before = versions.resolve(store, version), versions.tags(store).get(name)
    versions.set_tag(store, name, manifest.number)
    moved = f" (it was v{before})" if before not in (None, manifest.number) else ""
    print(f"{name} is {manifest.name}{moved}.")
