"""The rows of a view that an export reads: filtered, shuffled by a seed, and streamed."""

import contextlib
from collections.abc import Iterator
from typing import Any

import duckdb
import pyarrow as pa

from corrigo.storage import sql
from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.manifest import Manifest
from corrigo.storage.store import Store
from corrigo.train.exports.options import Options

# The shuffle spills to disk beyond this. One thread keeps ahead of the conversion, and each
# further one would need room of its own that cannot be spilled.
_SETTINGS = "SET memory_limit = '768MB'; SET threads = 1; SET preserve_insertion_order = false"
_RUNGS = {
    "start": "start_rung",
    "open": "greatest(len(ladder), 1) - 1",
    "all": "unnest(range(greatest(len(ladder), 1)))",
}


class Source:
    def __init__(self, connection: duckdb.DuckDBPyConnection, seed: int) -> None:
        self._connection, self._seed = connection, seed
        self.schema: pa.Schema = connection.sql("FROM chosen LIMIT 0").to_arrow_table().schema
        counts = connection.sql("SELECT split, count(*) FROM chosen GROUP BY split").fetchall()
        self.counts: dict[str, int] = dict(counts)

    def rows(self, split: str) -> Iterator[dict[str, Any]]:
        """In the order of a hash of the seed and the id, which shards and threads cannot change."""
        key = [name for name in ("id", "problem_id", "rung") if name in self.schema.names]
        query = (
            "FROM chosen WHERE split = $split "
            f"ORDER BY md5_number(concat_ws(' ', $seed, {', '.join(key)}))"
        )
        result = self._connection.sql(query, params={"split": split, "seed": str(self._seed)})
        try:
            for batch in result.to_arrow_reader(256):
                yield from batch.to_pylist()
        except OSError as error:  # How Arrow passes on an error of DuckDB's.
            raise duckdb.IOException(str(error)) from error


@contextlib.contextmanager
def open_source(
    store: Store, manifest: Manifest, view: str, options: Options, *, rungs: bool
) -> Iterator[Source]:
    """With `rungs`, each row of `rl` comes once for each `rung` of its ladder that is asked for."""
    try:
        with sql.connect(store, manifest.tables, f"{view} {options.where or ''}") as connection:
            connection.execute(_SETTINGS)
            rows = connection.table(view)
            try:
                # As an expression, the condition cannot be or carry a statement of its own.
                if options.where is not None:
                    rows = rows.filter(duckdb.SQLExpression(options.where))
                if rungs:
                    rows = rows.project(f"*, {_RUNGS[options.rungs or 'start']} AS rung")
                rows.create_view("chosen")
                source = Source(connection, options.seed)
            except (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError) as error:
                if options.where is None:
                    raise
                columns = ", ".join(connection.table(view).columns)
                raise UserError(
                    f"--where: {str(error).splitlines()[0]}\n"
                    f"Give one SQL condition on the view `{view}`, whose columns are {columns}."
                ) from None
            yield source
    except duckdb.Error as error:
        raise CorrigoError(f"Cannot read {manifest.name} of {store}: {error}") from error
