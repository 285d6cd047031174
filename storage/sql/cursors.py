"""Run queries over views that change between them.

Opening a database and defining its views take longer than most queries. So a cursor is used again,
and only the views that differ from those that it has are defined anew.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from queue import Empty, LifoQueue

import duckdb


class Cursors:
    """Safe to share between threads. A query has its cursor to itself until it is read."""

    def __init__(self, database: duckdb.DuckDBPyConnection) -> None:
        self._database = database
        self._idle = LifoQueue[tuple[duckdb.DuckDBPyConnection, dict[str, str]]]()

    @contextmanager
    def run(
        self, query: str, views: Mapping[str, str], parameters: Mapping[str, object]
    ) -> Iterator[duckdb.DuckDBPyRelation]:
        """A parameter that is an Arrow table or a Polars frame becomes a table of its name."""
        tables = {n: v for n, v in parameters.items() if hasattr(v, "__arrow_c_stream__")}
        values = {n: v for n, v in parameters.items() if n not in tables and f"${n}" in query}
        cursor, defined = self._take()
        try:
            for name, table in tables.items():
                if defined.pop(name, None):
                    cursor.execute(f'DROP VIEW "{name}"')
                cursor.register(name, table)
            for name, view in views.items():
                if name not in tables and defined.get(name) != view:
                    cursor.execute(f'CREATE OR REPLACE TEMP VIEW "{name}" AS {view}')
                    defined[name] = view
            yield cursor.sql(query, params=values or None)
            for name in tables:
                cursor.unregister(name)
        except BaseException:
            cursor.close()
            raise
        self._idle.put((cursor, defined))

    def _take(self) -> tuple[duckdb.DuckDBPyConnection, dict[str, str]]:
        try:
            return self._idle.get_nowait()
        except Empty:
            cursor = self._database.cursor()
            cursor.execute("SET enable_progress_bar = false")
            return cursor, {}
