"""A sample of the corrections, in which the methods take turns."""

from markupsafe import Markup

from corrigo.report.trace_parts import typeset_parts
from corrigo.report.typesetting import typeset
from corrigo.report.version import Row, Version

_MOST = 300
_MOST_BYTES = 4_000_000
_TELLING = {"error", "reflection", "fix"}

# Ids are hashes, so their order is a fair draw that later versions mostly keep.
_DRAWN = """
WITH firsts AS (
    SELECT method, id IN (SELECT id FROM sft) AS kept, min(id, $most) AS ids
    FROM corrections GROUP BY method, kept
)
SELECT id FROM firsts, unnest(ids) WITH ORDINALITY AS drawn(id, turn)
ORDER BY turn, NOT kept, method LIMIT $most
"""
_SAMPLE = """
WITH drawn AS MATERIALIZED (FROM corrections WHERE id IN (SELECT unnest($ids))),
rulings AS (
    SELECT id, min(reason) AS reason
    FROM (SELECT id, unnest([id, attempt_id, problem_id]) AS subject_id FROM drawn)
    JOIN decisions USING (subject_id)
    WHERE NOT kept GROUP BY id
)
SELECT
    drawn.*, question, answer, error_type, explanation, locator, confidence, trusted,
    split, reason, coalesce('path' IN (FROM rendering), false) AS as_path,
    [s.kind FOR s IN path] AS kinds_in_path
FROM drawn
JOIN (SELECT id, path FROM paths WHERE id IN (SELECT unnest($ids))) USING (id)
JOIN problems ON problems.id = drawn.problem_id
LEFT JOIN diagnoses ON diagnoses.attempt_id = drawn.attempt_id
LEFT JOIN sft ON sft.id = drawn.id
LEFT JOIN rulings ON rulings.id = drawn.id
"""


def gather(version: Version) -> Row | None:
    ids = [row["id"] for row in version.rows(_DRAWN, most=_MOST)]
    if not ids:
        return None
    cards, room = [], _MOST_BYTES
    for row in _in_reading_order(version.rows(_SAMPLE, ids=ids)):
        row |= typeset_parts(_with_wrong_step(row))
        row["question"], row["answer"] = typeset(row["question"]), _gold(row["answer"])
        texts = [row["question"], row["answer"], *(part["html"] for part in row["parts"])]
        if (size := sum(len(text.encode()) + 200 for text in texts)) <= room:
            cards.append(row)
            room -= size
    return {"cards": cards, "total": version.manifest.counts["corrections"]}


def _in_reading_order(rows: list[Row]) -> list[Row]:
    """Each method offers first what was kept and surely diagnosed. The fullest lead each turn."""
    rows = sorted(rows, key=lambda r: (not r["split"], -round(r["confidence"] or 0, 1), r["id"]))
    turns: dict[str, int] = {}
    for row in rows:
        row["turn"] = turns[row["method"]] = turns.get(row["method"], 0) + 1
        row["kinds"] = len({segment["kind"] for segment in row["segments"]} & _TELLING)
    return sorted(rows, key=lambda row: (not row["split"], row["turn"], -row["kinds"]))


def _gold(answer: str) -> Markup:
    """A gold is LaTeX with no delimiters."""
    bare_latex = ("\\" in answer or "^" in answer) and "$" not in answer.replace("\\$", "")
    return typeset(f"\\({answer}\\)" if bare_latex else answer, 400)


def _with_wrong_step(row: Row) -> list[Row]:
    segments = [segment for segment in row["segments"] if segment["text"].strip()]
    kinds = [segment["kind"] for segment in segments]
    if row["as_path"]:
        segments = [
            s if s["kind"] in row["kinds_in_path"] else {**s, "train": None} for s in segments
        ]
    if row["replaced"] and "error" not in kinds:
        # The example leaves the wrong step out, but a reader needs it to judge the fix.
        new = (i for i, kind in enumerate(kinds) if kind not in ("prefix", "tool_output"))
        cut = {"text": row["replaced"], "kind": "error", "origin": None, "train": None}
        segments.insert(next(new, len(kinds)), cut)
    return segments
