"""A user's own filter: an SQL condition, or a function named as `module:function`."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

import duckdb
import numpy as np
import polars as pl

from corrigo.storage.draft import Draft
from corrigo.storage.errors import UserError
from corrigo.storage.sql.read_only import read_only_condition
from corrigo.synth.plugins import load_function

_FUNCTION = re.compile(r"[\w.]+:\w+")
_PROBLEMS = """
SELECT problem_id, question, answer, reference, source, meta, topic, samples, successes, pass_rate
FROM problems JOIN rated ON rated.problem_id = problems.id
"""
PROBLEM_ROWS = f"SELECT problem_id AS id, * FROM ({_PROBLEMS})"
EXAMPLE_ROWS = f"""
SELECT
    sft.* EXCLUDE (split), array_to_string([s.text FOR s IN segments], '') AS response,
    attempts.model, error_type, problem.* EXCLUDE (problem_id, meta),
    json_merge_patch(attempts.meta, problem.meta) AS meta
FROM sft
JOIN ({_PROBLEMS}) AS problem ON problem.problem_id = sft.problem_id
JOIN attempts ON attempts.id = sft.attempt_id
LEFT JOIN diagnoses ON diagnoses.attempt_id = sft.attempt_id
"""


@dataclass(frozen=True)
class Condition:
    key: str
    """The setting's name, for messages."""
    text: str
    rows: str
    """The query for the rows that it judges."""

    def refused(self, corpus: Draft, rated: pl.DataFrame) -> pl.DataFrame:
        """The `id` of each row that fails, with a `reason`. An empty corpus checks the text."""
        if _FUNCTION.fullmatch(self.text.strip()):
            refusals = list(self._by_function(corpus, rated))
            return pl.DataFrame(refusals, {"id": pl.String, "reason": pl.String}, orient="row")
        reason = pl.lit(f"It fails the condition: {self.text}")
        return self._by_sql(corpus, rated).filter(~pl.col("kept")).select("id", reason=reason)

    def _by_sql(self, corpus: Draft, rated: pl.DataFrame) -> pl.DataFrame:
        try:
            kept = read_only_condition(self.text)
            query = f"SELECT id, {kept} AS kept FROM ({self.rows}) AS candidate"
            results = corpus.frame(query, rated=rated)
        except (duckdb.Error, UserError) as error:
            columns = ", ".join(corpus.frame(f"FROM ({self.rows}) LIMIT 0", rated=rated).columns)
            cause = " ".join(str(error).split("\nLINE ")[0].split())
            raise UserError(
                f"{self.key}: `{self.text}` cannot be run: {cause} Write an SQL condition, or "
                f"`module:function`. The columns are: {columns}."
            ) from None
        if results.columns != ["id", "kept"] or results["kept"].dtype != pl.Boolean:
            raise UserError(
                f"{self.key}: `{self.text}` is not true or false. Write a comparison, such as "
                "`pass_rate < 0.5`."
            )
        return results.with_columns(pl.col("kept").fill_null(False))

    def _by_function(self, corpus: Draft, rated: pl.DataFrame) -> Iterator[tuple[str, str]]:
        name = self.text.strip()
        function = load_function(name)
        for row in corpus.rows(self.rows, rated=rated):
            key, where = row["id"], f"{self.key}: `{name}`"
            try:
                result = function({**row, "meta": json.loads(row["meta"] or "{}")})
            except Exception as error:
                raise UserError(
                    f"{where} raised {type(error).__name__}: {error}, on row {key}. It is given "
                    f"one dict, with: {', '.join(row)}."
                ) from None
            if isinstance(result, str) and result:
                yield key, result
            elif not isinstance(result, bool | np.bool_):
                raise UserError(
                    f"{where} returned {result!r} for row {key}. Return True to keep a row, and "
                    "False or a reason to drop it."
                )
            elif not result:
                yield key, f"`{name}` refused it."
