"""Carry the edits in a user's files over to the problems that the corpus holds."""

import pyarrow as pa

from corrigo.pipelines.build import Build
from corrigo.pipelines.stages.importing.merging import staged_rows
from corrigo.pipelines.stages.importing.tally import counted
from corrigo.pipelines.stale.derived_rows import forget_derived_rows
from corrigo.storage import sql
from corrigo.storage.history.manifest import Shards
from corrigo.storage.records import TABLES

_HASHES = "SELECT id, hash(question, reference, meta::TEXT) AS columns"
_DIFFERING = f"""
SELECT id FROM ({_HASHES} FROM problems) AS held
JOIN ({_HASHES} FROM ({{staged}})) AS staged USING (id) WHERE held.columns <> staged.columns
"""
# A problem that an unread input names too may owe its columns to that one. It can only gain.
_EDITS = """
WITH wanted AS (
    SELECT id, problem_id IS NOT NULL AS whole,
        if(whole, staged.question, held.question) AS new_question,
        if(whole, staged.reference, coalesce(held.reference, staged.reference)) AS new_reference,
        if(whole, staged.meta, held.meta) AS new_meta,
        held
    FROM (FROM problems SEMI JOIN differing USING (id)) AS held
    JOIN (FROM ({staged}) SEMI JOIN differing USING (id)) AS staged USING (id)
    LEFT JOIN read_whole ON problem_id = id
    WHERE (new_question, new_reference, new_meta::TEXT)
        IS DISTINCT FROM (held.question, held.reference, held.meta::TEXT)
)
SELECT held.* REPLACE (new_question AS question, new_reference AS reference, new_meta AS meta)
FROM wanted
"""
_NAMED_IDS = "SELECT problem_id FROM ledger WHERE stage = 'import'"
_SUPERSEDED = "stage = 'import' AND filter = 'superseded'"
# The id hashes the question and the gold, so an edit of either has made another problem.
_SUCCESSORS = f"""
WITH known AS NOT MATERIALIZED (
    SELECT id, question, coalesce(imported_answer, answer) AS gold, spec, source, line,
        hash(lower(regexp_replace(nfc_normalize(question), '\\s+', ' ', 'g'))) AS asks
    FROM problems
),
named AS NOT MATERIALIZED (FROM known WHERE id IN ({_NAMED_IDS})),
unnamed AS NOT MATERIALIZED (FROM known WHERE id IN (FROM candidates)),
lines AS (
    SELECT id AS problem_id, source, line FROM named
    UNION SELECT problem_id, source, line FROM attempts WHERE source IS NOT NULL
),
pairs AS (
    SELECT unnamed.id, named.id AS successor, named.gold, unnamed.gold <> named.gold AS other_gold
    FROM unnamed JOIN named USING (asks)
    WHERE unnamed.spec::TEXT IS NOT DISTINCT FROM named.spec::TEXT OR unnamed.source = named.source
    UNION ALL
    SELECT unnamed.id, named.id, gold, false FROM unnamed JOIN named USING (source, line, gold)
    WHERE 5 * levenshtein(unnamed.question[:2000], named.question[:2000])
        <= length(named.question[:2000])
    UNION ALL
    -- The same row may be read today without the words around it, or with its options.
    SELECT unnamed.id, named.id, named.gold, false
    FROM unnamed JOIN lines USING (source, line) JOIN named ON named.id = problem_id
    WHERE starts_with(named.question, unnamed.question || e'\\n') OR (
        named.gold = unnamed.gold
        AND contains(unnamed.question, split_part(named.question, e'\\n\\n', 1))
    )
    UNION ALL
    SELECT unnamed.id, named.id, named.gold, false
    FROM unnamed JOIN named
        ON hash(unnamed.question) = hash(split_part(named.question, e'\\n\\nA. ', 1))
    WHERE contains(named.question, e'\\n' || named.gold || '. ' || unnamed.gold)
    UNION ALL
    SELECT unnamed.id, named.id, named.gold, false
    FROM unnamed JOIN twins ON held = unnamed.id JOIN named ON named.id = kept
    UNION ALL
    SELECT id, NULL, NULL, NULL FROM unnamed JOIN set_aside USING (source, line)
    WHERE contains(excerpt, (to_json(question[:40])::TEXT)[:-2]) AND reason NOT LIKE 'broken%'
)
SELECT DISTINCT ON (id)
    id AS subject_id, id AS problem_id, 'import' AS stage, 'superseded' AS filter, false AS kept,
    CASE WHEN successor IS NULL THEN 'Its row is now set aside.'
        WHEN other_gold THEN 'Its question now has the gold ' || gold || '.'
        ELSE 'Its question was reworded.' END AS reason,
    successor AS match_id
FROM pairs ORDER BY id, successor
"""
_CANDIDATES = f"""
SELECT id FROM problems
WHERE id NOT IN ({_NAMED_IDS}) AND id NOT IN (SELECT subject_id FROM decisions WHERE {_SUPERSEDED})
"""


def update_problems(build: Build, staged: Shards, read_whole: pa.Table) -> None:
    """Give each problem the reference, the other columns and the spacing that it has today.

    `read_whole` has the problems that no unread input names.
    """
    draft = build.draft
    rows = staged_rows(draft, staged, "problems")
    differing = draft.arrow(_DIFFERING.replace("{staged}", rows))
    if not differing.num_rows:
        return
    edits = draft.arrow(
        _EDITS.replace("{staged}", rows), differing=differing, read_whole=read_whole
    )
    draft.insert("problems", "FROM edits", edits=edits)
    shards = draft.parent.tables.get("problems", ()) if draft.parent else ()
    before = sql.scan(draft.store, TABLES["problems"], shards)
    held = draft.arrow(f"SELECT id FROM edits SEMI JOIN ({before}) USING (id)", edits=edits)
    forget_derived_rows(draft, held["id"].to_pylist())
    if held.num_rows:
        build.progress.note(
            f"superseded: the reference or other columns of {counted(held.num_rows, 'problem')}"
        )


def supersede_problems(build: Build, twins: list[tuple[str, str]]) -> None:
    """Drop each problem that a named one has taken the place of, until it is named again."""
    draft = build.draft
    draft.remove("decisions", f"{_SUPERSEDED} AND subject_id IN ({_NAMED_IDS})")
    candidates = draft.arrow(_CANDIDATES)
    if not candidates.num_rows:
        return
    held, kept = ([pair[side] for pair in twins] for side in (0, 1))
    alike = pa.table({"held": pa.array(held, pa.string()), "kept": pa.array(kept, pa.string())})
    superseded = draft.arrow(_SUCCESSORS, candidates=candidates, twins=alike)
    if not superseded.num_rows:
        return
    draft.insert("decisions", "FROM superseded", superseded=superseded)
    forget_derived_rows(draft, superseded["subject_id"].to_pylist())
    screened = "stage = 'screen' AND subject_id IN (SELECT subject_id FROM superseded)"
    for table in ("decisions", "ledger"):
        draft.remove(table, screened, superseded=superseded)
    build.progress.note(
        f"superseded: {counted(superseded.num_rows, 'problem')} whose gold or wording was edited. "
        "See `FROM decisions WHERE filter = 'superseded'`"
    )
    warn_of_overrides(build, superseded["subject_id"].to_pylist())


def warn_of_overrides(build: Build, superseded: list[str]) -> None:
    """A withdrawn row whose id an edit changes would otherwise come back unnoticed."""
    lost = build.draft.arrow(
        """
        SELECT subject_id FROM decisions WHERE stage = 'overrides' AND (
            subject_id IN (FROM gone) OR problem_id IN (FROM gone) OR attempt_id IN (FROM gone)
        ) ORDER BY ALL
        """,
        gone=pa.table({"id": superseded}),
    )
    if lost.num_rows:
        build.progress.warn(
            f"An edit has superseded {counted(lost.num_rows, 'withdrawn row')}, such as "
            f"{lost[0][0]}. What takes their place has new ids, and is not withdrawn. Add those "
            "ids to the overrides file."
        )
