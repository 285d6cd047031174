"""How hard each problem is, and so whether it goes to SFT, to RL or to both."""

import polars as pl

from corrigo.filters.settings import SelectSettings
from corrigo.storage.draft import Draft
from corrigo.storage.errors import UserError, did_you_mean
from corrigo.storage.records.problems import TOPIC_KEYS

# Pass rates of different samplers are never pooled. A problem takes the first that has tried it.
_SAMPLERS = """
SELECT model, revision, sampling, row_number() OVER (
    ORDER BY
        model IS DISTINCT FROM $model, sampling IS DISTINCT FROM $sampling OR sampling IS NULL,
        -- A model's checkpoints rank together, from the last to the first.
        if(step IS NULL, n, most) DESC, model, step DESC, revision, sampling
) AS preference
FROM (
    SELECT model, revision, sampling, sum(samples) AS n, max(n) OVER (PARTITION BY model) AS most,
        try_cast(regexp_extract(revision, '^(?:step|epoch|iter)([0-9]+)$', 1) AS BIGINT) AS step
    FROM difficulty GROUP BY model, revision, sampling
) ORDER BY preference
"""
_METAS = """
SELECT id AS problem_id, false AS of_attempt, meta FROM problems
UNION ALL SELECT problem_id, true, meta FROM attempts
"""
_PROBLEMS = f"""
WITH rates AS (
    FROM difficulty JOIN samplers USING (model)
    WHERE (difficulty.revision, difficulty.sampling)
        IS NOT DISTINCT FROM (samplers.revision, samplers.sampling)
    QUALIFY preference = min(preference) OVER (PARTITION BY problem_id)
), topics AS (
    -- A file of attempts leaves its other columns with the attempts.
    SELECT problem_id, arg_min(topic, (of_attempt, topic)) AS topic FROM (
        SELECT problem_id, of_attempt,
            list_filter(json_extract_string(meta, $topics), lambda t: t IS NOT NULL)[1] AS topic
        FROM ({_METAS})
    ) GROUP BY problem_id
)
SELECT
    id AS problem_id, coalesce(samples, 0) AS samples, successes, pass_rate, pass_low, pass_high,
    id IN (SELECT problem_id FROM variants WHERE format <> 'open' AND id NOT IN (FROM dropped))
        OR id IN (SELECT problem_id FROM sft WHERE family = 'intervention') AS helped,
    topic, md5(json_array('easy', $seed, id)) AS lot
FROM problems LEFT JOIN rates ON rates.problem_id = id LEFT JOIN topics ON topics.problem_id = id
WHERE id NOT IN (FROM dropped)
ORDER BY id
"""
_RATE = pl.col("pass_rate")
# Up to three samples that agree say little: their interval still holds an even chance.
_UNSURE = _RATE.is_null() | (
    _RATE.is_in([0.0, 1.0]) & (pl.col("pass_low") < 0.5) & (pl.col("pass_high") > 0.5)
)


def rank_samplers(
    corpus: Draft, settings: SelectSettings, policy: str | None, sampling: str | None
) -> pl.DataFrame:
    """Each model, revision and sampling: the recipe's own first, then by how much they sampled."""
    samplers = corpus.frame(_SAMPLERS, model=settings.model or policy, sampling=sampling)
    if settings.model and settings.model not in samplers["model"]:
        hint = did_you_mean(settings.model, set(samplers["model"]))
        raise UserError(f"select.model: no plain attempt is by `{settings.model}`. {hint}")
    return samplers


def rate_problems(corpus: Draft, settings: SelectSettings, samplers: pl.DataFrame) -> pl.DataFrame:
    """A row for each problem in use, with its pass rate and topic."""
    keys = (settings.topic,) if settings.topic else TOPIC_KEYS
    topics = ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]
    problems = corpus.frame(_PROBLEMS, samplers=samplers, topics=topics, seed=settings.seed)
    if settings.topic and problems.height and problems["topic"].is_null().all():
        known = corpus.frame(f"SELECT DISTINCT unnest(json_keys(meta)) AS key FROM ({_METAS})")[
            "key"
        ]
        hint = did_you_mean(settings.topic, known)
        raise UserError(f"select.topic: no problem has `{settings.topic}` in its `meta`. {hint}")
    return problems


def outside_band(problems: pl.DataFrame, settings: SelectSettings) -> pl.Series:
    """Whether each problem would give RL too little signal."""
    low, high = settings.rl_band
    outside = ~_UNSURE & (_RATE.gt(high) | (_RATE.lt(low) & ~pl.col("helped")))
    return problems.select(outside).to_series()


def surplus_of_easy(problems: pl.DataFrame, share: float) -> pl.Series:
    """The always-solved problems beyond their share, as in SimpleDeepSearcher."""
    easy = problems.filter(~_UNSURE & _RATE.eq(1)).sort("lot")
    return easy.filter(pl.int_range(pl.len()) >= (pl.len() * share).round(6))["problem_id"]
