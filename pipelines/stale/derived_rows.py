"""Remove rows together with what was made from them. The journal keeps their completions."""

from collections.abc import Sequence

import pyarrow as pa

from corrigo.storage.draft import Draft
from corrigo.storage.records import TABLES

NAMED = "problem_id IN (SELECT problem_id FROM ledger WHERE stage = 'import')"
"""The condition that a row is about a problem that the recipe names."""

# The stages whose rulings do not rest on a gold or a verdict.
_UPSTREAM = "('import', 'overrides', 'screen', 'generate')"
_COLUMNS = {name: {column.name for column in table.columns} for name, table in TABLES.items()}
_ORPHANED = "attempt_id IS NOT NULL AND attempt_id NOT IN (SELECT id FROM attempts)"
_WITHDRAWALS = f"""
SELECT * REPLACE (NULL AS attempt_id) FROM decisions WHERE stage = 'overrides' AND {_ORPHANED}
"""


def forget_derived_rows(draft: Draft, problems: Sequence[str]) -> None:
    """Whole problems are redone, since one attempt can lend its steps to a sibling's correction."""
    if not problems:
        return
    touched = pa.table({"id": problems})
    for name, columns in _COLUMNS.items():
        if "problem_id" not in columns or name == "placements":
            continue
        condition = "problem_id IN (FROM touched)"
        if name == "attempts":
            condition += " AND purpose IN ('probe', 'injected')"
        elif "stage" in columns:
            condition += f" AND stage NOT IN {_UPSTREAM}"
        draft.remove(name, condition, touched=touched)
    remove_orphans(draft)


def remove_attempts(draft: Draft, attempts: pa.Table) -> None:
    """Remove the attempts that have an `id` in this table."""
    if attempts.num_rows:
        draft.remove("attempts", "id IN (SELECT id FROM gone)", gone=attempts)
        draft.remove("ledger", "subject_id IN (SELECT id FROM gone)", gone=attempts)
        remove_orphans(draft)


def remove_orphans(draft: Draft) -> None:
    """Remove the rows whose attempt is gone. A withdrawal stands, in case it is made again."""
    withdrawals = draft.arrow(_WITHDRAWALS)
    for name, columns in _COLUMNS.items():
        if "attempt_id" in columns:
            draft.remove(name, _ORPHANED)
    if withdrawals.num_rows:
        draft.insert("decisions", "FROM withdrawals", withdrawals=withdrawals)
