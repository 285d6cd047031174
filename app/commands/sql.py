"""`corrigo sql`."""

import os
import sys
from enum import StrEnum
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from corrigo.commands.options import AtOption, CorpusOption
from corrigo.storage.errors import UserError
from corrigo.storage.local_files import written_whole

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_MOST_TABLE_ROWS = 1000
_SUFFIXES = (".csv", ".json", ".jsonl", ".parquet")


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def sql(
    query: Annotated[
        str | None,
        typer.Argument(metavar="QUERY", help="A query, a .sql file, or - for standard input."),
    ] = None,
    at: AtOption = "latest",
    style: Annotated[
        Format | None, typer.Option("--format", help="table by default. json is one array.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help=f"Write to a {', '.join(_SUFFIXES)} file.")
    ] = None,
    views: Annotated[
        bool, typer.Option("--views", help="Print SQL that gives any DuckDB the same tables.")
    ] = False,
    corpus: CorpusOption = "corpus",
) -> None:
    """Query a version. `FROM descriptions` lists the tables and columns."""
    from corrigo.storage.history.versions import resolve
    from corrigo.storage.outputs import check_output
    from corrigo.storage.sql.query import query_result, script
    from corrigo.storage.stores.store import open_store

    store = open_store(corpus)
    manifest = resolve(store, at)
    if views:
        print(script(store, manifest), end="")
        return
    if out:
        check_output(store, out)
    exported = out is not None or style not in (None, Format.TABLE)
    with query_result(store, manifest, _text_of(query), exported=exported) as result:
        if out:
            _save(result, out, style)
        elif not exported:
            _show(result)
        else:
            _write(result, f".{style}", sys.stdout)


def _text_of(query: str | None) -> str:
    if query is None and sys.stdin.isatty():
        raise UserError('Give a query, such as: corrigo sql "FROM funnel"')
    if query is None or query == "-":
        return sys.stdin.read().removeprefix("\ufeff")
    if (query.endswith(".sql") and " " not in query) or os.path.isfile(query):
        return Path(query).read_text("utf-8-sig", errors="replace")
    return query


def _show(result: "DuckDBPyRelation") -> None:
    from corrigo.terminal.tables import print_table

    rows = result.limit(_MOST_TABLE_ROWS + 1).fetchall()
    print_table(result.columns, rows[:_MOST_TABLE_ROWS])
    if len(rows) > _MOST_TABLE_ROWS:
        typer.echo(
            f"These are the first {_MOST_TABLE_ROWS:,} rows. --format csv or json gives them all.",
            err=True,
        )


def _save(result: "DuckDBPyRelation", out: Path, style: Format | None) -> None:
    suffix = f".{style}" if style else out.suffix.lower()
    if suffix not in _SUFFIXES:
        raise UserError(f"--out {out}: the name should end in one of {', '.join(_SUFFIXES)}.")
    with written_whole(out) as partial:
        if suffix == ".parquet":
            result.to_parquet(str(partial))
        else:
            with open(partial, "w", encoding="utf-8", newline="") as file:
                _write(result, suffix, file)


def _write(result: "DuckDBPyRelation", suffix: str, file: TextIO) -> None:
    from corrigo.storage.sql.results import to_json, write_csv_rows

    columns, rest = result.columns, result.iter_rows()
    # Take a row first, so that a query that fails has written nothing.
    rows = chain(list(islice(rest, 1)), rest)
    if suffix == ".csv":
        write_csv_rows(chain([columns], rows), file)
        return
    objects = (to_json(dict(zip(columns, row, strict=True))) for row in rows)
    if suffix == ".jsonl":
        file.writelines(f"{text}\n" for text in objects)
    else:
        file.write("[")
        file.writelines(",\n " * bool(index) + text for index, text in enumerate(objects))
        file.write("]\n")
