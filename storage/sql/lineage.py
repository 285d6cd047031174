"""Gather the rows that one row came from and led to."""

from dataclasses import dataclass
from typing import Any

from corrigo.storage import sql
from corrigo.storage.errors import UserError
from corrigo.storage.history.integrity import reading
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.stores.store import Store

_Row = dict[str, Any]
_MATCHES = """
SELECT * FROM (
    SELECT id, id AS problem_id, NULL AS attempt_id, NULL AS variant_id, NULL AS proposal_id
    FROM problems
    UNION ALL SELECT id, problem_id, id, variant_id, NULL FROM attempts
    UNION ALL SELECT id, problem_id, attempt_id, NULL, id FROM corrections
    UNION ALL SELECT id, problem_id, attempt_id, NULL, id FROM rejections
    UNION ALL SELECT id, problem_id, NULL, id, NULL FROM variants
) WHERE starts_with(id, $start) ORDER BY id LIMIT 5
"""
_OF_ATTEMPT = "problem_id = $problem_id AND attempt_id = coalesce($attempt_id, attempt_id)"
_PROPOSALS = f"{_OF_ATTEMPT} AND id = coalesce($proposal_id, id) ORDER BY method, id"
_RELATIVES = {
    "problems": "id = $problem_id",
    "attempts": """problem_id = $problem_id AND (id = $attempt_id
        OR $attempt_id IS NULL AND variant_id IS NOT DISTINCT FROM $variant_id)
        ORDER BY model, sampling, sample_index, id""",
    "diagnoses": _OF_ATTEMPT,
    "corrections": _PROPOSALS,
    "rejections": _PROPOSALS,
    "variants": """problem_id = $problem_id
        AND (id = $variant_id OR $variant_id IS NULL AND $attempt_id IS NULL) ORDER BY rung""",
    "decisions": "problem_id = $problem_id ORDER BY stage, filter, reason",
    "sft": "problem_id = $problem_id",
    "rl": "problem_id = $problem_id",
}


@dataclass(frozen=True)
class Lineage:
    rows: dict[str, list[_Row]]
    """By table or view: the one problem, and those of its rows that bear on the row asked for."""

    def where(self, table: str, **values: object) -> list[_Row]:
        return [r for r in self.rows[table] if all(r[k] == v for k, v in values.items())]


def trace(store: Store, manifest: Manifest, start: str) -> Lineage:
    """The lineage of the one row whose id starts with `start`."""
    with (
        reading(store, manifest),
        sql.connect(store, manifest.tables, " ".join(_RELATIVES)) as database,
    ):

        def fetch(query: str, values: _Row) -> list[_Row]:
            used = {name: value for name, value in values.items() if f"${name}" in query}
            result = database.sql(query, params=used)
            return [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]

        matches = fetch(_MATCHES, {"start": start})
        if not matches:
            raise UserError(
                f"{manifest.name} has no problem, attempt, correction or variant `{start}`. "
                "`corrigo sql` finds ids, and --at looks in another version."
            )
        if len(matches) > 1:
            ids = ", ".join(match["id"] for match in matches)
            raise UserError(f"`{start}` starts several ids, such as {ids}. Give more of it.")
        return Lineage(
            {
                table: fetch(f"SELECT * FROM {table} WHERE {condition}", matches[0])
                for table, condition in _RELATIVES.items()
            }
        )
