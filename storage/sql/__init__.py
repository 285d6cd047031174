"""DuckDB, in memory, over the shards that a manifest names."""

import functools
import glob
import re
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from corrigo.storage import spans
from corrigo.storage.history.manifest import Shard, Shards
from corrigo.storage.records import TABLES
from corrigo.storage.records.table import Json, Table
from corrigo.storage.stores.store import Store

_COLUMN_COMMENT = re.compile(r"-- (\w+): (.+)")


@dataclass(frozen=True)
class View:
    name: str
    comment: str
    column_comments: Mapping[str, str]
    query: str


@functools.cache
def views() -> dict[str, View]:
    """The files in `views/`: a query under its description and a `-- column: ...` line for each."""
    found = {}
    for path in sorted((Path(__file__).parents[1] / "views").glob("*.sql")):
        text = path.read_text("utf-8").replace("$opening_tag", spans.OPENS)
        lines = text.replace("$closing_tag", spans.CLOSES).splitlines()
        start = next(i for i, line in enumerate(lines) if not line.startswith("--"))
        matches = {line: _COLUMN_COMMENT.fullmatch(line) for line in lines[:start]}
        found[path.stem] = View(
            path.stem,
            " ".join(line[2:].strip() for line, match in matches.items() if not match).strip(),
            {match[1]: match[2] for match in matches.values() if match},
            "\n".join(lines[start:]),
        )
    return found


def literal(text: str) -> str:
    """Text as an SQL string, for the places where a parameter cannot stand."""
    return "'" + text.replace("'", "''") + "'"


def scan(store: Store, table: Table, shards: Sequence[Shard], *, filename: bool = False) -> str:
    """A query for the rows in these shards of a table."""
    if not shards:
        nulls = ", ".join(f'NULL::{c.sql_type} AS "{c.name}"' for c in table.columns)
        return f"SELECT {nulls} WHERE false"
    columns = [
        f'"{c.name}"::JSON AS "{c.name}"' if c.kind is Json else f'"{c.name}"'
        for c in table.columns
    ]
    files = ", ".join(literal(_pattern(store.url(shard.path))) for shard in shards)
    rows = f"read_parquet([{files}], hive_partitioning = false)"
    if any(column.is_added for column in table.columns):
        rows = (
            f"({scan(store, table, ())} UNION ALL BY NAME SELECT *{', filename' * filename} "
            f"FROM read_parquet([{files}], hive_partitioning = false, union_by_name = true))"
        )
    return f"SELECT {', '.join(columns)}{', filename' * filename} FROM {rows}"


def definitions(store: Store, shards: Shards, needed_by: str | None = None) -> Iterator[str]:
    """Statements that create every table and view, or only those that `needed_by` names."""
    for name, query in queries(store, shards, needed_by).items():
        yield f'CREATE VIEW "{name}" AS {query}'


def queries(store: Store, shards: Shards, needed_by: str | None = None) -> dict[str, str]:
    """The query behind every table and view, or only those that `needed_by` names, in order."""
    wanted = " ".join([*TABLES, *views()]) if needed_by is None else needed_by
    return {
        name: scan(store, TABLES[name], shards.get(name, ()))
        if name in TABLES
        else f"{views()[name].query}\n"
        for name in _in_order(wanted, set())
    }


def tables_read(query: str) -> list[str]:
    """The tables that a query may read, itself or through a view."""
    return [name for name in _in_order(query, set()) if name in TABLES]


def comments() -> Iterator[str]:
    """Statements that attach each description to its table, view or column."""
    described = [
        (t.name, t.comment, {c.name: c.comment for c in t.columns}) for t in TABLES.values()
    ]
    described += [
        (view.name, view.comment, dict(view.column_comments)) for view in views().values()
    ]
    for name, comment, columns in described:
        yield f'COMMENT ON VIEW "{name}" IS {literal(comment)}'
        for column, text in columns.items():
            yield f'COMMENT ON COLUMN "{name}"."{column}" IS {literal(text)}'


def new_database(store: Store) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            # It keeps what was read in memory. For a disk, the system's cache does that already.
            "enable_external_file_cache": store.local is None,
            # A large query spills here, and not into the user's working folder.
            "temp_directory": f"{tempfile.gettempdir()}/corrigo-spill-{uuid.uuid4().hex}",
        }
    )
    database.execute("SET enable_progress_bar = false")
    if (filesystem := store.filesystem()) is not None:
        database.register_filesystem(filesystem)
    return database


def connect(
    store: Store, shards: Shards, needed_by: str | None = None
) -> duckdb.DuckDBPyConnection:
    """A database with every table and view, or only those that the query `needed_by` names."""
    database = new_database(store)
    for statement in definitions(store, shards, needed_by):
        database.execute(statement)
    return database


def _pattern(path: str) -> str:
    """DuckDB globs a path. With a backslash it matches nothing, and is read as it is."""
    return path if "\\" in path else glob.escape(path)


def _in_order(query: str, seen: set[str]) -> Iterator[str]:
    """The tables and views that a query may name, each after those that it reads."""
    for word in re.findall(r"\w+", query.lower()):
        if word not in seen and (word in TABLES or word in views()):
            seen.add(word)
            if word in views():
                yield from _in_order(views()[word].query, seen)
            yield word
