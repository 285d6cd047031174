"""SimpleDeepSearcher's response filters: well formed, short, sure of itself and not repetitive.

They read only what is trained on. A masked wrong step may be as bad as it likes.
"""

import polars as pl

from corrigo.filters.settings import SelectSettings
from corrigo.storage.draft import Draft

_HESITATION = (
    r"(?i)\b(?:wait[,.!]|but wait\b|hmm+\b|alternatively\b|hold on[,.!]|on second thought"
    r"|i(?:'m| am) not sure\b|let me (?:re-?check|reconsider|rethink|try again)\b)"
)
_WORDS_PER_ALLOWANCE = 500
# A short text repeats its few phrases by nature.
_SHORTEST_LOOP = 40
# Fewer words than this state an answer without working it out.
_SHORTEST_SOLUTION = 8

_EXAMPLES = rf"""
WITH parts AS (
    SELECT
        id, problem_id, attempt_id, family, finished,
        md5(json_array(system, prompt, segments)) AS form,
        array_to_string([s.text FOR s IN segments IF s.role = 'assistant'], '') AS whole,
        length(concat(system, prompt)) + list_sum([length(s.text) FOR s IN segments]) AS characters,
        [s FOR s IN segments IF s.train] AS trained,
        [list_filter(string_split(replace(s.text, chr(10), ' '), ' '), lambda w: w <> '')
            FOR s IN trained] AS split_up
    FROM sft
)
SELECT
    id, parts.problem_id, attempt_id, family, error_type, form, characters::BIGINT AS characters,
    coalesce(list_sum([len(w) FOR w IN split_up]), 0)::BIGINT AS words,
    list_max([len(w) FOR w IN split_up]) AS longest,
    list_sum([len(regexp_extract_all(s.text, $hesitation))
        FOR s IN trained IF s.kind <> 'reflection'])::BIGINT AS hesitations,
    list_max([
        1 - list_unique([hash(t) FOR t IN list_zip(w, w[2:], w[3:], true)]) / (len(w) - 2)
        FOR w IN split_up IF len(w) >= {_SHORTEST_LOOP}
    ]) AS repetition,
    finished AND contains(whole, '<think>') AND NOT contains(whole, '</think>') AS open_thought,
    regexp_matches(whole, '<\|(im_start|im_end|endoftext|eot_id|start_header_id)\|>')
        AS leaks_tokens
FROM parts LEFT JOIN diagnoses USING (attempt_id)
ORDER BY id
"""


def measure_examples(corpus: Draft) -> pl.DataFrame:
    """A row for each candidate example, with measures in place of its text."""
    return corpus.frame(_EXAMPLES, hesitation=_HESITATION)


def drops(
    examples: pl.DataFrame,
    name: str,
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
        filter=pl.lit(name),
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
    found = examples.filter(False if limit is None else rate > limit)
    return drops(found, "hesitation", "It hesitates too often.", score=rate)


def repetitive(examples: pl.DataFrame, settings: SelectSettings) -> pl.DataFrame:
    share = pl.col("repetition")
    found = examples.filter(share > settings.max_repetition)
    return drops(found, "repetition", "A segment keeps repeating itself.", score=share)


def repeated(examples: pl.DataFrame, settings: SelectSettings) -> pl.DataFrame:
    first = examples.with_columns(first=pl.col("id").min().over("problem_id", "family", "form"))
    found = first.filter(pl.col("id") != pl.col("first"))
    return drops(found, "same_example", "Another example is the same.", match=pl.col("first"))


def uneconomical(examples: pl.DataFrame, settings: SelectSettings) -> pl.DataFrame:
    """Plain solutions beyond a problem's shortest. A bare answer comes last, short as it is."""
    plain = examples.filter(family="plain")
    ranked = plain.sort(pl.col("words") < _SHORTEST_SOLUTION, "characters", "id").with_columns(
        place=pl.int_range(pl.len()).over("problem_id"),
        best=pl.col("id").first().over("problem_id"),
    )
    return drops(
        ranked.filter(pl.col("place") >= settings.per_problem),
        "per_problem",
        f"A problem keeps its shortest plain solutions, and at most {settings.per_problem}.",
        score=pl.col("words"),
        match=pl.col("best") if settings.per_problem else None,
    )


RULES = (malformed, too_long, hesitant, repetitive, repeated, uneconomical)
