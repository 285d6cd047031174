"""SimpleDeepSearcher's response filters: well formed, short, sure of itself and not repetitive.

They read only what is trained on. A masked wrong step may be as bad as it likes.
"""

from itertools import chain

import polars as pl
from pydantic import TypeAdapter

from corrigo.filters.settings import DEFAULT_HESITATIONS, SelectSettings
from corrigo.filters.wording import UNSPACED
from corrigo.storage import spans
from corrigo.storage.batches import runs
from corrigo.storage.draft import Draft
from corrigo.storage.records.segments import Segment
from corrigo.synth.tasks.curation import Curation
from corrigo.synth.tasks.trace import exchanges_of

UNSPACED_WORD = f"[{UNSPACED}]{{2}}"
"""In a script without spaces, two characters count as a word."""
_HESITATION = (
    r"(?i)\b(?:wait[,.!]|but wait\b|hmm+\b|alternatively\b|hold on[,.!]|on second thought"
    r"|i(?:'m| am) not sure\b|let me (?:re-?check|reconsider|rethink|try again)\b)"
)
_WORDS_PER_ALLOWANCE = 500
# A short text repeats its few phrases by nature.
_SHORTEST_LOOP = 40
# A long thought comes back to its phrases too, so repeats are counted within stretches.
_STRETCH = 1000
# Splitting text into words takes some fifty times its size.
_BYTES_AT_ONCE = 4 << 20
_SEGMENTS = TypeAdapter(list[Segment])

_CANDIDATES = "SELECT id, attempt_id, family, method, finished, system, prompt, segments FROM sft"
_MEASURES = rf"""
WITH parts AS (
    SELECT
        *,
        array_to_string([s.text FOR s IN segments IF s.role = 'assistant'], '') AS whole,
        [s FOR s IN segments IF s.train] AS trained,
        [list_filter(string_split(replace(s.text, chr(10), ' '), ' '), lambda w: w <> '')
            FOR s IN trained] AS split_up
    FROM candidates
)
SELECT
    id, attempt_id, family, method, finished,
    md5(json_array(
        system, prompt, finished, trim(array_to_string([s.text FOR s IN segments], ''), E' \n')
    )) AS form,
    hash(list_sort(list_distinct(regexp_extract_all(whole, '\d+')))) AS working,
    (length(concat(system, prompt)) + list_sum([length(s.text) FOR s IN segments]))::BIGINT
        AS characters,
    coalesce(list_sum([len(w) FOR w IN split_up])
        + list_sum([len(regexp_extract_all(s.text, '{UNSPACED_WORD}')) FOR s IN trained]), 0
    )::BIGINT AS words,
    len([s FOR s IN segments IF s.kind = 'tool_output' AND s.role <> 'user']) AS calls,
    list_max([len(w) FOR w IN split_up]) AS longest,
    list_sum([len(regexp_extract_all(s.text, $hesitation))
        FOR s IN trained IF s.kind <> 'reflection'])::BIGINT AS hesitations,
    list_max([
        1 - list_unique([hash(t) FOR t IN list_zip(w, w[2:], w[3:], true)]) / (len(w) - 2)
        FOR w IN flatten([
            [all_words[i + 1 : i + {_STRETCH}] FOR i IN range(0, len(all_words), {_STRETCH})]
            FOR all_words IN split_up
        ]) IF len(w) >= {_SHORTEST_LOOP}
    ]) AS repetition,
    regexp_matches(whole, '{spans.OPENS}|{spans.CLOSES}') AS thinks,
    finished AND thinks AND NOT regexp_matches(whole, '{spans.CLOSES}') AS open_thought,
    regexp_matches(whole, '<\|(im_start|im_end|endoftext|eot_id|start_header_id)\|>')
        AS leaks_tokens,
    list_has_any([s.origin FOR s IN segments IF s.kind <> 'tool_output'], ['reference', 'template'])
        AS borrows,
    list_has_all(['policy'], [s.origin FOR s IN trained]) AS by_policy,
    list_contains([s.kind = 'prefix' AND NOT s.train FOR s IN segments], true) AS masks
FROM parts
"""
_TRACES = """
SELECT id, segments FROM sft SEMI JOIN examples USING (id)
WHERE NOT list_contains([s.kind FOR s IN segments], 'reflection')
"""
_WITH_ORIGINS = """
SELECT
    measured.*, attempts.problem_id, error_type, verdict = 'correct' AS was_right,
    family <> 'plain' AND trusted IS false AS from_guess,
    measured.id IN (
        SELECT id FROM corrections
        WHERE (evidence ->> 'sibling_id') IS NOT NULL
          AND (evidence ->> 'fix') IS DISTINCT FROM 'written'
    ) AS spliced,
    measured.id IN (SELECT id FROM corrections WHERE (evidence ->> 'recovers') IS NOT NULL)
        AS recovers,
    (SELECT successes - control_successes FROM corrections WHERE id = measured.id) AS lead,
    EXISTS (
        FROM samplers WHERE preference = 1 AND samplers.model = attempts.model
            AND samplers.revision IS NOT DISTINCT FROM attempts.revision
    ) AS own
FROM measured
JOIN attempts ON attempts.id = measured.attempt_id
LEFT JOIN diagnoses USING (attempt_id)
ORDER BY measured.id
"""


def measure_examples(corpus: Draft, samplers: pl.DataFrame) -> pl.DataFrame:
    """A row for each candidate example, with measures in place of its text."""
    parts = chain(
        [corpus.arrow(f"{_CANDIDATES} LIMIT 0")],
        runs(corpus.batches(32, _CANDIDATES), _BYTES_AT_ONCE),
    )
    measured = pl.concat(
        corpus.frame(_MEASURES, candidates=part, hesitation=_HESITATION) for part in parts
    )
    return corpus.frame(_WITH_ORIGINS, measured=measured, samplers=samplers)


def drops(
    examples: pl.DataFrame,
    name: str | pl.Expr,
    reason: str | pl.Expr,
    *,
    score: pl.Expr | None = None,
    match: pl.Expr | None = None,
) -> pl.DataFrame:
    """Rows of `decisions` that drop these examples."""
    return examples.select(
        "problem_id",
        "attempt_id",
        subject_id="id",
        filter=pl.lit(name) if isinstance(name, str) else name,
        kept=pl.lit(False),
        reason=pl.lit(reason) if isinstance(reason, str) else reason,
        match_id=pl.lit(None, pl.String) if match is None else match,
        score=(pl.lit(None) if score is None else score).cast(pl.Float64).round(3),
    )


def malformed(examples: pl.DataFrame, settings: SelectSettings) -> pl.DataFrame:
    fault = (
        pl.when(pl.col("words") == 0)
        .then(pl.lit("It has nothing to train on."))
        .when("open_thought")
        .then(pl.lit("Its thinking is never closed."))
        .when("leaks_tokens")
        .then(pl.lit("It holds a chat template's control token."))
    )
    return drops(examples.filter(fault.is_not_null()), "malformed", fault)


def too_long(examples: pl.DataFrame, settings: SelectSettings) -> pl.DataFrame:
    longest = pl.col("longest")
    found = examples.filter(longest > settings.max_words if settings.max_words else False)
    return drops(found, "length", f"A segment has over {settings.max_words} words.", score=longest)


def hesitant(examples: pl.DataFrame, settings: SelectSettings) -> pl.DataFrame:
    rate = pl.col("hesitations") / (pl.col("words") / _WORDS_PER_ALLOWANCE).clip(1)
    limit = settings.max_hesitations
    if limit == DEFAULT_HESITATIONS:
        examples = examples.filter(~pl.col("thinks"))  # Doubt is how a thought finds its slips.
    found = examples.filter(False if limit is None else rate > limit)
    return drops(found, "hesitation", "It hesitates too often.", score=rate)


def repetitive(examples: pl.DataFrame, settings: SelectSettings) -> pl.DataFrame:
    share = pl.col("repetition")
    found = examples.filter(share > settings.max_repetition)
    return drops(found, "repetition", "A segment keeps repeating itself.", score=share)


def wasteful(corpus: Draft, curation: Curation, examples: pl.DataFrame) -> pl.DataFrame:
    """A reflection shows the wasted call on purpose."""
    faults = [
        (row["id"], fault)
        for batch in corpus.batches(32, _TRACES, examples=examples.select("id"))
        for row in batch.to_pylist()
        if (fault := curation.waste(exchanges_of(_SEGMENTS.validate_python(row["segments"]))))
    ]
    found = pl.DataFrame(faults, {"id": pl.String, "fault": pl.String}, orient="row")
    return drops(examples.join(found, on="id"), "wasted_call", pl.col("fault"))


RULES = (malformed, too_long, hesitant, repetitive)
