"""Run a user's query: it can read any version, and can write nothing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from corrigo.storage import sql
from corrigo.storage.errors import UserError
from corrigo.storage.history import versions
from corrigo.storage.history.integrity import require_intact, require_whole
from corrigo.storage.history.manifest import Manifest, Shard, Shards
from corrigo.storage.ownership import is_own
from corrigo.storage.records import TABLES
from corrigo.storage.sql.read_only import read_only_query
from corrigo.storage.stores.store import Store

_ABOUT_THE_CATALOGUE = re.compile(r"\b(show|duckdb_\w+|information_schema|descriptions)\b", re.I)
_MISTAKES = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)
_QUALIFIED = re.compile(r'(?:"([^"]+)"|(\w+))\s*\.\s*"?(\w+)')
_NOT_CODE = re.compile(r"""("[^"]*")|'[^']*'|--.*|/\*[\s\S]*?\*/""")


@contextmanager
def query_result(
    store: Store,
    manifest: Manifest,
    query: str,
    parameters: dict[str, object] | None = None,
    *,
    exported: bool = False,
) -> Iterator[duckdb.DuckDBPyRelation]:
    """The query's rows, to be read inside the block. `v2.attempts` is another version's table.

    For rows that are to be `exported`, every shard that the query may read is hashed first.
    """
    others = {name: versions.resolve(store, name) for name in _versions_named(store, query)}
    read = [_narrowed(version, query) for version in (manifest, *others.values())]
    shards_read = {shard for version in read for shard in version.shards()}
    if exported:
        require_intact(store, shards_read)
    else:
        for version in read:
            require_whole(store, version)
    try:
        everything = _ABOUT_THE_CATALOGUE.search(query)
        shards = readable_shards(store, manifest)
        with sql.connect(store, shards, None if everything else query) as database:
            if everything:
                database.execute(";".join(sql.comments()))
            for name, other in others.items():
                database.execute(f'CREATE SCHEMA "{name}"; USE "{name}"')
                for statement in sql.definitions(store, readable_shards(store, other), query):
                    database.execute(statement)
            database.execute("USE main; SET lock_configuration = true")
            yield database.sql(read_only_query(query), params=parameters)
    except duckdb.Error as error:
        if not isinstance(error, _MISTAKES):
            require_intact(store, shards_read)
        hint = ""
        if isinstance(error, duckdb.CatalogException) and "Table with name" in str(error):
            hint = f"\nThe tables and views are: {', '.join(sorted([*TABLES, *sql.views()]))}."
        raise UserError(f"{error}{hint}") from None


def readable_shards(store: Store, manifest: Manifest) -> Shards:
    """A version's tables, and the runs, which lie beside the versions."""
    runs = [file for file in store.list("runs") if is_own(file.path)]
    return {
        **manifest.tables,
        "runs": tuple(Shard(path=f.path, rows=1, bytes=f.size) for f in runs),
    }


def script(store: Store, manifest: Manifest) -> str:
    """SQL that gives any DuckDB the version's tables and views."""
    statements = [*sql.definitions(store, readable_shards(store, manifest)), *sql.comments()]
    return "".join(f"{statement};\n" for statement in statements)


def _narrowed(manifest: Manifest, query: str) -> Manifest:
    """The version with only the tables that the query may read, so that the rest can be damaged."""
    tables = {name: manifest.tables.get(name, ()) for name in sql.tables_read(query)}
    return manifest.model_copy(update={"tables": tables})


def _versions_named(store: Store, query: str) -> set[str]:
    known = {"latest", *versions.tags(store)} - {"main"}
    return {
        name
        for quoted, bare, table in _QUALIFIED.findall(_NOT_CODE.sub(r"\1 ", query))
        if table.lower() in TABLES or table.lower() in sql.views()
        if (name := quoted or bare) in known or re.fullmatch(r"v\d+", name)
    }
