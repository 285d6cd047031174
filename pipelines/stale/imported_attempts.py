"""Carry the edits in a user's files and recipe over to the attempts that were imported before.

Only ids and hashes are joined here. Texts stream past them.
"""

import pyarrow as pa

from corrigo.pipelines.build import Build
from corrigo.pipelines.stages.importing.merging import staged_rows
from corrigo.pipelines.stages.importing.tally import counted
from corrigo.pipelines.stale.derived_rows import forget_derived_rows, remove_attempts
from corrigo.pipelines.stale.problems import warn_of_overrides
from corrigo.storage.history.manifest import Shards
from corrigo.synth.tasks.task import Task

_HELD = "FROM attempts WHERE source IS NOT NULL AND problem_id IN (FROM read_whole)"
_MISSING = f"SELECT id, problem_id FROM ({_HELD}) ANTI JOIN ({{staged}}) USING (id)"

_FIELDS = "hash(system, prompt, response, revision, finish_reason, meta::TEXT, turns, tools::TEXT)"
# Where a file gives no steps, those held are Corrigo's own if they join to the response.
_EDITED = f"""
SELECT id, problem_id, position, sample_index, source, line, overridden FROM (
    SELECT id, problem_id, sample_index, source, line, {_FIELDS} AS fields, hash(steps) AS steps,
        if(ruled_by = 'override', verdict, NULL) AS overridden,
        len(steps) = 0 OR list_sum([strlen(step) FOR step IN steps]) = strlen(response) AS split
    FROM ({_HELD})
) AS held JOIN (
    SELECT id, min(sample_index) AS position, arg_min({_FIELDS}, sample_index) AS fields,
        arg_min(if(len(steps) > 0, hash(steps), 0), sample_index) AS steps
    FROM ({{staged}}) GROUP BY id
) AS staged USING (id)
WHERE held.fields <> staged.fields OR if(staged.steps = 0, NOT split, held.steps <> staged.steps)
"""

_PLACE = "id, problem_id, source, line, model, revision, sample_index, hash(response) AS text"
# An attempt that a file has lost is superseded if another stands in its place: the same text under
# another model's name, or another text by the same model. But a file that has more texts replaced
# than it keeps is a new batch under an old name, and a file elsewhere must keep them all.
_REPLACED = f"""
WITH held AS (SELECT {_PLACE}, id IN (SELECT id FROM missing) AS lost FROM ({_HELD})),
staged AS (SELECT {_PLACE}, id NOT IN (SELECT id FROM attempts) AS new FROM ({{staged}})),
held_texts AS (SELECT source, model, problem_id, text, count(*) AS times FROM held GROUP BY ALL),
staged_texts AS (SELECT problem_id, text, count(*) AS times FROM staged GROUP BY ALL),
fates AS (
    SELECT source, model,
        sum(least(held.times, coalesce(staged.times, 0))) AS kept,
        sum(held.times) - kept AS vanished
    FROM held_texts AS held LEFT JOIN staged_texts AS staged USING (problem_id, text) GROUP BY ALL
),
novelties AS (
    SELECT source, count(*) FILTER (new AND (problem_id, text) NOT IN (
        SELECT (problem_id, text) FROM held
    )) AS novel
    FROM staged GROUP BY source
),
lost AS (
    SELECT held.*, vanished, coalesce(sum_kept >= least(vanished, novel), false) AS edited
    FROM held
    JOIN (SELECT *, sum(kept) OVER (PARTITION BY source) AS sum_kept FROM fates)
        USING (source, model)
    LEFT JOIN novelties USING (source)
    WHERE lost
),
renamed AS (
    SELECT lost.id, lost.model, staged.id AS new_id, staged.model AS new_model
    FROM lost JOIN staged USING (problem_id, text)
    WHERE (lost.model, lost.revision) IS DISTINCT FROM (staged.model, staged.revision)
      AND coalesce(lost.revision = staged.revision, true)
      AND (new OR lost.line = staged.line) AND if(
        lost.source = staged.source,
        edited,
        vanished = 0 AND (
            (lost.model = 'imported' AND lost.revision IS NULL)
            OR parse_filename(lost.source) = parse_filename(staged.source)
        )
    )
),
arrivals AS (
    SELECT source, problem_id, old_model AS model, revision AS "at", list(line) AS lines
    FROM staged JOIN (
        SELECT new_model AS model, model AS old_model FROM renamed
        UNION SELECT model, model FROM staged
    ) USING (model)
    WHERE new AND id NOT IN (SELECT new_id FROM renamed) GROUP BY ALL
),
rewritten AS (
    SELECT id FROM lost JOIN arrivals USING (source, problem_id, model)
    WHERE edited AND revision IS NOT DISTINCT FROM "at" AND id NOT IN (SELECT id FROM renamed)
    QUALIFY len(lines) >= row_number() OVER (
        PARTITION BY source, problem_id, model, revision
        ORDER BY list_contains(lines, line) DESC, sample_index DESC
    )
)
SELECT id, source,
    id IN (SELECT id FROM renamed UNION FROM rewritten UNION FROM misread) AS replaced,
    source IN (SELECT source FROM staged) AS read
FROM lost
"""
# The file is the same, so a piece of the response, or the prompt, was once taken for an attempt.
_MISREAD = """
WITH lost AS (
    SELECT id, problem_id, source, line, response FROM attempts
    WHERE id IN (SELECT id FROM missing) AND list_contains($unchanged::TEXT[], source)
)
SELECT DISTINCT lost.id
FROM (FROM ({staged}) ANTI JOIN attempts USING (id)) AS new
JOIN lost USING (problem_id, source, line) JOIN problems ON problems.id = problem_id
WHERE contains(new.response, trim(lost.response, e' \\n')) OR contains(lost.response, question)
"""
_ASKED_AS_BEFORE = """
SELECT attempts.id, problem_id, question || $instruction AS prompt,
    if(system IS NOT DISTINCT FROM $old_system::TEXT, $system::TEXT, system) AS system
FROM attempts JOIN problems ON problems.id = problem_id
WHERE attempts.id IN (SELECT id FROM missing) AND prompt = question || $old_instruction
"""


def update_attempts(build: Build, staged: Shards, read_whole: pa.Table) -> None:
    """Call it before new attempts are added. No unread input names a problem in `read_whole`."""
    draft, task = build.draft, build.recipe.task
    old = Task.model_validate(draft.parent.recipe.get("task", {}) if draft.parent else {})
    other_task = (old.system, old.prompt("")) != (task.system, task.prompt(""))
    if "attempts" not in staged and not other_task:
        return
    rows = staged_rows(draft, staged, "attempts")
    missing = draft.arrow(_MISSING.replace("{staged}", rows), read_whole=read_whole)
    touched: list[str] = []
    if "attempts" in staged:
        touched += _take_new_fields(build, rows, read_whole)
        if missing.num_rows:
            _remove_replaced(build, rows, read_whole, missing)
    if missing.num_rows and other_task:
        touched += _ask_as_today(build, old, missing)
    forget_derived_rows(draft, touched)
    if touched:
        build.progress.note(
            f"superseded: the prompt or other fields of {counted(len(touched), 'imported attempt')}"
        )


def _take_new_fields(build: Build, rows: str, read_whole: pa.Table) -> list[str]:
    """The attempt keeps its id and place, and is verified again. Gives the problem of each."""
    edited = build.draft.arrow(_EDITED.replace("{staged}", rows), read_whole=read_whole)
    if edited.num_rows:
        query = f"""
        SELECT staged.* REPLACE (
            edited.sample_index AS sample_index, edited.source AS source, edited.line AS line,
            overridden AS verdict, if(overridden IS NULL, NULL, 'override') AS ruled_by
        ) FROM ({rows}) AS staged JOIN edited ON position = staged.sample_index
        """
        build.draft.insert("attempts", query, edited=edited)
    return list(edited["problem_id"].to_pylist())


def _remove_replaced(build: Build, rows: str, read_whole: pa.Table, missing: pa.Table) -> None:
    query = _REPLACED.replace("{staged}", rows)
    before = build.draft.parent.inputs if build.draft.parent else ()
    unchanged = [given.source for given in build.inputs if given in before]
    pieces = _MISREAD.replace("{staged}", rows)
    misread = build.draft.arrow(pieces, missing=missing, unchanged=unchanged)
    lost = build.draft.arrow(query, read_whole=read_whole, missing=missing, misread=misread)
    replaced = lost.filter(lost["replaced"])
    if replaced.num_rows:
        warn_of_overrides(build, replaced["id"].to_pylist())
        remove_attempts(build.draft, replaced)
        build.progress.note(
            f"superseded: {counted(replaced.num_rows, 'imported attempt')} whose model or text "
            "was edited"
        )
    absent = "SELECT source, count(*) AS n FROM lost WHERE read AND NOT replaced GROUP BY ALL"
    for row in build.draft.rows(f"{absent} ORDER BY ALL", lost=lost):
        build.progress.note(
            f"{row['source']}: {counted(row['n'], 'attempt')} no longer in it, but kept"
        )


def _ask_as_today(build: Build, old: Task, missing: pa.Table) -> list[str]:
    """Attempts that no named file holds follow `task` too, if their prompt was made from it."""
    draft, task = build.draft, build.recipe.task
    asked = draft.arrow(
        _ASKED_AS_BEFORE,
        missing=missing,
        system=task.system,
        instruction=task.prompt(""),
        old_system=old.system,
        old_instruction=old.prompt(""),
    )
    query = """
    SELECT attempts.* REPLACE (asked.system AS system, asked.prompt AS prompt)
    FROM attempts JOIN asked USING (id)
    """
    draft.insert("attempts", query, asked=asked)
    return list(asked["problem_id"].to_pylist())
