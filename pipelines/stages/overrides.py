"""Overrides: withdraw rows, or replace golds and verdicts, as a file of the user's says."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from corrigo.pipelines.build import Build
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.importing.golds import Unusable, gold_text
from corrigo.pipelines.stale.derived_rows import forget_derived_rows
from corrigo.storage.draft import Draft
from corrigo.storage.errors import UserError, did_you_mean
from corrigo.storage.history.manifest import Input
from corrigo.storage.readers import BadRow, read_rows
from corrigo.storage.readers.columns import is_empty
from corrigo.storage.records.attempts import Verdict
from corrigo.synth.tasks.kind import TaskKind
from corrigo.synth.verifier.verifier import open_kind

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
        except Unusable as fault:
            raise UserError(f"{location}, line {row.line}: {fault}.") from None
        lines[override["id"]] = row.line
        rows.append(override)
    # Of the rows, since they may come from several files.
    sha256 = hashlib.sha256(json.dumps(rows).encode()).hexdigest()
    return OverridesFile(
        pa.Table.from_pylist(rows, _SCHEMA), lines, Input(source=location, sha256=sha256)
    )


def _parse(fields: Mapping[str, Any], kind: TaskKind) -> dict[str, Any]:
    given = {name.strip().lower(): value for name, value in fields.items() if not is_empty(value)}
    for name in given.keys() - set(_SCHEMA.names):
        raise ValueError(f"unknown column `{name}`. {did_you_mean(name, _SCHEMA.names)}")
    row: dict[str, Any] = {name: _text(given.get(name)) for name in _SCHEMA.names}
    if "answer" in given:
        own = kind.read_gold(given["answer"])
        row["answer"] = gold_text(own[0] if own else given["answer"])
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
    return None if value is None else str(value).strip()


_SUBJECTS = """
SELECT id, 'problem' AS kind, id AS problem_id, NULL AS attempt_id FROM problems
UNION ALL SELECT id, 'attempt', problem_id, id FROM attempts
UNION ALL SELECT id, 'correction', problem_id, attempt_id FROM corrections
UNION ALL SELECT id, 'variant', problem_id, NULL FROM variants
"""
# A withdrawal outlives its row, which a later stage of this build may make again.
_WITHDRAWALS = f"""
SELECT id AS subject_id, problem_id, attempt_id, 'overrides' AS stage, 'withdrawn' AS filter,
       false AS kept, coalesce(reason, 'withdrawn by the overrides file') AS reason
FROM given JOIN ({_SUBJECTS}) USING (id) WHERE withdraw
UNION ALL
SELECT subject_id, problem_id, attempt_id, stage, filter, kept, reason FROM decisions
WHERE stage = 'overrides' AND subject_id IN (SELECT id FROM given WHERE withdraw)
  AND subject_id NOT IN (SELECT id FROM ({_SUBJECTS}))
"""
_WITHDRAWN_ATTEMPTS = """
SELECT subject_id, problem_id FROM decisions WHERE stage = 'overrides' AND subject_id = attempt_id
"""
# A gold or a verdict that the file no longer replaces goes back to what it was.
_NEW_GOLDS = """
WITH golds AS (
    SELECT problems.*, coalesce(imported_answer, problems.answer) AS imported,
           given.answer AS wanted
    FROM problems LEFT JOIN given USING (id)
)
SELECT * REPLACE (
    coalesce(wanted, imported) AS answer, if(wanted IS NULL, NULL, imported) AS imported_answer
)
FROM golds WHERE wanted IS DISTINCT FROM if(imported_answer IS NULL, NULL, answer)
"""
_NEW_VERDICTS = """
WITH wanted AS (SELECT id, verdict AS wanted FROM given WHERE verdict IS NOT NULL)
SELECT attempts.* REPLACE (wanted AS verdict, if(wanted IS NULL, NULL, 'override') AS ruled_by)
FROM attempts LEFT JOIN wanted USING (id)
WHERE wanted IS DISTINCT FROM if(ruled_by = 'override', verdict, NULL)
   OR wanted IS NULL AND problem_id IN (SELECT id FROM golds)
"""


def check(recipe: Recipe) -> None:
    assert recipe.overrides is not None
    read_overrides(recipe.overrides, open_kind(recipe.task))


def run(build: Build) -> None:
    assert build.recipe.overrides is not None
    file = read_overrides(build.recipe.overrides, build.verifier.kind)
    build.inputs.append(file.input)
    _apply(build, file, final=build.recipe.generate is None)


def apply_to_samples(build: Build) -> None:
    """The file may name attempts that this build has only now sampled, or sampled again."""
    if build.recipe.overrides is not None:
        _apply(build, read_overrides(build.recipe.overrides, build.verifier.kind), final=True)


def _apply(build: Build, file: OverridesFile, *, final: bool) -> None:
    draft, given = build.draft, file.rows
    kinds = draft.rows(f"SELECT id, kind FROM given JOIN ({_SUBJECTS}) USING (id)", given=given)
    for warning in file.check_against({row["id"]: row["kind"] for row in kinds}):
        if final:
            build.progress.warn(warning)

    golds = draft.arrow(f"SELECT * EXCLUDE (imported, wanted) FROM ({_NEW_GOLDS})", given=given)
    draft.insert("problems", "FROM golds", golds=golds)
    verdicts = draft.arrow(_NEW_VERDICTS, given=given, golds=golds)
    draft.insert("attempts", "FROM verdicts", verdicts=verdicts)

    before = _withdrawn_attempts(draft)
    draft.replace("decisions", "stage = 'overrides'", _WITHDRAWALS, given=given)
    touched = {problem for _, problem in before ^ _withdrawn_attempts(draft)}
    touched.update(golds["id"].to_pylist(), verdicts["problem_id"].to_pylist())
    forget_derived_rows(draft, sorted(touched))


def _withdrawn_attempts(draft: Draft) -> set[tuple[str, str]]:
    return {(row["subject_id"], row["problem_id"]) for row in draft.rows(_WITHDRAWN_ATTEMPTS)}
