"""The rows of a view that an export reads: filtered, shuffled by a seed, and streamed."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import duckdb
import pyarrow as pa

from corrigo.storage import sql
from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.history.integrity import require_intact
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.sql.read_only import read_only_condition
from corrigo.storage.stores.store import Store
from corrigo.train.exports.options import Options
from corrigo.train.exports.shuffle import KEY, Shuffled

# A view's joins spill to disk beyond this. One thread keeps ahead of the conversion, and each
# further one would need room of its own that cannot be spilled.
_SETTINGS = "SET memory_limit = '768MB'; SET threads = 1; SET preserve_insertion_order = false"
_T = TypeVar("_T")
_RUNGS = {
    "start": "start_rung",
    "open": "greatest(len(ladder), 1) - 1",
    "all": "unnest(range(greatest(len(ladder), 1)))",
}
_PROBLEM = """(
    SELECT json_object('question', p.question, 'spec', p.spec::VARCHAR,
                       'imported_answer', p.imported_answer)::VARCHAR
    FROM problems p WHERE p.id = problem_id
)"""


class Source:
    def __init__(self, connection: duckdb.DuckDBPyConnection, seed: int) -> None:
        self._connection, self._seed = connection, seed
        self.schema: pa.Schema = connection.sql("FROM chosen LIMIT 0").to_arrow_table().schema
        count = "SELECT split, count(*) FROM chosen GROUP BY split"
        self.counts: dict[str, int] = dict(
            self._with_room(lambda: connection.sql(count).fetchall())
        )

    def has_own_tools(self) -> bool:
        """Whether an imported trace declares any."""
        return bool(self._connection.sql("SELECT count(tools) FROM attempts").fetchall()[0][0])

    def rows(self, split: str) -> Iterator[dict[str, Any]]:
        """In the order of a hash of the seed and the id, which shards and threads cannot change."""
        names = ", ".join(
            name for name in ("id", "problem_id", "rung") if name in self.schema.names
        )
        key = f"md5(concat_ws(' ', $seed, {names})) AS {KEY}"
        query = f"SELECT *, {key} FROM chosen WHERE split = $split"
        with tempfile.TemporaryFile() as spool:

            def shuffle() -> Shuffled:
                spool.seek(0)
                spool.truncate()
                rows = self._connection.sql(query, params={"split": split, "seed": str(self._seed)})
                return Shuffled(rows.to_arrow_reader(256), self.counts[split], spool)

            for batch in self._with_room(shuffle):
                yield from batch.to_pylist()

    def _with_room(self, work: Callable[[], _T]) -> _T:
        """Joins of very long rows may not fit the limit. More memory is better than no export."""
        try:
            return work()
        except (duckdb.OutOfMemoryException, OSError) as error:
            # Arrow passes DuckDB's errors on as `OSError`.
            if "Out of Memory" not in str(error):
                raise
        self._connection.execute("RESET memory_limit")
        return work()


@contextlib.contextmanager
def open_source(
    store: Store,
    manifest: Manifest,
    view: str,
    options: Options,
    *,
    rungs: bool,
    judged: bool = False,
    more_columns: str | None = None,
) -> Iterator[Source]:
    """With `rungs`, each row of `rl` comes once for each `rung` of its ladder that is asked for.

    Rows that are to be `judged` by a reward gain `problem_json`.
    """
    require_intact(store, manifest.shards())
    named = f"{view} {options.where or ''} {more_columns or ''}"
    try:
        with sql.connect(store, manifest.tables, named) as connection:
            connection.execute(_SETTINGS)
            if options.render:
                chosen = f"SELECT {sql.literal(options.render)} AS render"
                connection.execute(f"CREATE OR REPLACE VIEW rendering AS {chosen}")
            rows = connection.table(view)
            try:
                if options.where is not None:
                    rows = rows.filter(duckdb.SQLExpression(read_only_condition(options.where)))
                if "split" not in rows.columns:
                    rows = rows.project("*, 'train' AS split")
                if rungs:
                    rows = rows.project(f"*, {_RUNGS[options.rungs or 'start']} AS rung")
                if judged:
                    rows = rows.project(f"*, {_PROBLEM} AS problem_json")
                if more_columns:
                    rows = rows.project(f"*, {more_columns}")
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
