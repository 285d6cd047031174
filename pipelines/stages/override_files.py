"""Read an overrides file: rows of `id` with `withdraw`, `answer` or `verdict`, and a `reason`."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from corrigo.storage.errors import UserError, did_you_mean
from corrigo.storage.history.manifest import Input
from corrigo.storage.readers import BadRow, read_rows
from corrigo.storage.records.attempts import Verdict
from corrigo.synth.tasks.kind import TaskKind

_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "withdraw": pa.bool_(),
        "answer": pa.string(),
        "verdict": pa.string(),
        "reason": pa.string(),
    }
)
_YES, _NO = ("true", "yes", "1", "x"), ("false", "no", "0")
_BELONGS_TO = {"answer": "problem", "verdict": "attempt"}


@dataclass(frozen=True)
class OverridesFile:
    rows: pa.Table
    lines: dict[str, int]
    input: Input

    def check_against(self, kinds: Mapping[str, str]) -> list[str]:
        """Given what each known id is, refuse an override that cannot apply. Return warnings."""
        unknown = []
        for row in self.rows.to_pylist():
            if row["id"] not in kinds:
                unknown.append(row["id"])
                continue
            for column, kind in _BELONGS_TO.items():
                if row[column] is not None and kinds[row["id"]] != kind:
                    raise UserError(
                        f"{self.input.source}, line {self.lines[row['id']]}: `{column}` applies to "
                        f"{kind}s, and {row['id']} is among the {kinds[row['id']]}s."
                    )
        if not unknown:
            return []
        return [
            f"{self.input.source}: {len(unknown)} of its ids are not in the corpus and change "
            f"nothing. The first is {unknown[0]}, on line {self.lines[unknown[0]]}."
        ]


def read_overrides(location: str, kind: TaskKind) -> OverridesFile:
    rows, lines = [], dict[str, int]()
    for row in read_rows(location):
        try:
            if isinstance(row, BadRow):
                raise ValueError(f"{row.reason}.")
            override = _parse(row.fields, kind)
            if override["id"] in lines:
                raise ValueError(f"this id is on line {lines[override['id']]} too. Join the rows.")
        except ValueError as error:
            raise UserError(f"{location}, line {row.line}: {error}") from None
        lines[override["id"]] = row.line
        rows.append(override)
    # Of the rows, since they may come from several files.
    sha256 = hashlib.sha256(json.dumps(rows).encode()).hexdigest()
    return OverridesFile(
        pa.Table.from_pylist(rows, _SCHEMA), lines, Input(source=location, sha256=sha256)
    )


def _parse(fields: Mapping[str, Any], kind: TaskKind) -> dict[str, Any]:
    given = {name.strip().lower(): value for name, value in fields.items()}
    for name in given.keys() - set(_SCHEMA.names):
        raise ValueError(f"unknown column `{name}`. {did_you_mean(name, _SCHEMA.names)}")
    row: dict[str, Any] = {name: _text(given.get(name)) for name in _SCHEMA.names}
    withdraw = (row["withdraw"] or "no").lower()
    if row["id"] is None:
        raise ValueError("the row has no `id`.")
    if withdraw not in _YES + _NO:
        raise ValueError(f"`withdraw` is `{withdraw}`. Write true or false.")
    if row["verdict"] is not None and row["verdict"] not in list(Verdict):
        raise ValueError(
            f"no verdict is `{row['verdict']}`. {did_you_mean(row['verdict'], Verdict)}"
        )
    if row["answer"] is not None and (fault := kind.gold_fault(row["answer"])):
        raise ValueError(f"`{row['answer']}` cannot be a gold: {fault}.")
    return row | {"withdraw": withdraw in _YES}


def _text(value: Any) -> str | None:
    # A number from JSON remembers how it was written.
    return None if value is None else str(getattr(value, "text", value)).strip() or None
