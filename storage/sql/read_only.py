"""The gate that all of a user's SQL passes: it may read anything, and can write nothing.

DuckDB's own switch, `enable_external_access`, would also bar reading the user's files.
"""

import functools
import re
from collections.abc import Iterator
from itertools import pairwise

import duckdb

from corrigo.storage.errors import UserError

_EXPLAIN = re.compile(r"\s*explain(\s+analy[sz]e)?\s", re.I)
# The other table functions change settings, write logs and profiles, or run text as SQL.
_READERS = re.compile(
    r"(read|parquet|duckdb|pragma|test)_\w+|\w+_names|json_each|json_tree|generate_series|glob"
    r"|query_table|range|repeat|repeat_row|sniff_csv|summary|unnest|which_secret"
)
_ONLY_READS = "Queries can only read. To save a result, use --out; to change rows, `overrides:`."


def read_only_query(query: str) -> str:
    """The query as a subquery, where DuckDB refuses a `WITH` clause that copies or inserts."""
    explain = _EXPLAIN.match(query)
    start = explain[0] if explain else ""
    query = query[len(start) :]
    with duckdb.connect() as parser:
        kinds = [statement.type.name for statement in parser.extract_statements(query)]
    if len(kinds) != 1:
        raise UserError(f"Give one query; this is {len(kinds)} statements. {_ONLY_READS}")
    # MULTI is a PIVOT.
    if kinds[0] not in ("SELECT", "MULTI"):
        raise UserError(f"This is not a plain SELECT. {_ONLY_READS}")
    encoded = query.encode()
    tokens = list(_tokens(encoded))
    called = {name for (_, name), (_, after) in pairwise(tokens) if after == "("}
    if called and (refused := called & _refused_functions()):
        raise UserError(f"`{min(refused)}` could write a file or change a setting. {_ONLY_READS}")
    first = next(offset for offset, text in tokens if text != ";")
    end = next((offset for offset, text in tokens if text == ";" and offset > first), None)
    return f"{start}FROM ({encoded[first:end].decode()}\n)"


def read_only_condition(condition: str) -> str:
    """One expression, in brackets. What is not one raises DuckDB's own error."""
    duckdb.SQLExpression(condition)
    bracketed = f"(\n{condition}\n)"
    read_only_query(f"SELECT {bracketed}")
    return bracketed


@functools.cache
def _refused_functions() -> set[str]:
    """Taken from DuckDB's catalogue, so that what a later DuckDB adds is refused too."""
    with duckdb.connect() as database:
        query = "SELECT function_name FROM duckdb_functions() WHERE function_type = 'table'"
        return {name for (name,) in database.sql(query).fetchall() if not _READERS.fullmatch(name)}


def _tokens(query: bytes) -> Iterator[tuple[int, str]]:
    """Each token's offset, and its text in lower case without a name's quotes, but no comments."""
    tokens = [*duckdb.tokenize(query.decode()), (len(query), None)]
    for (offset, kind), (end, _) in pairwise(tokens):
        if kind != duckdb.token_type.comment:
            text = query[offset:end].decode().lower()
            word = kind in (duckdb.token_type.identifier, duckdb.token_type.keyword)
            yield offset, re.sub(r"\W", "", text, flags=re.A) if word else text.lstrip()[:1]
