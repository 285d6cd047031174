-- What `corrigo compare` found: a row for each arm on validation, and for each that was tested.
-- Rates and gains are shares from 0 to 1, and intervals are at 95%.
-- comparison: The comparison
-- split: validation or test
-- arm: base, plain, default, or one of the recipe's own
-- version: The version that it trained on
-- problems: Problems that it was measured on
-- seeds: Models that were measured
-- pass_rate: pass@1, over all seeds
-- pass_low: The low end of its interval
-- pass_high: The high end
-- gain: Its pass rate less that of `plain`
-- gain_low: The low end of the paired interval
-- gain_high: The high end
-- outcome: better, worse, or no difference shown
-- gained: Problems that it solves and `plain` never does
-- lost: Problems that `plain` solves and it never does
-- gained_unsolved: Those gained that the base never solves
-- lost_unsolved: Those lost that the base never solves
-- gain_over_base: Its pass rate less that of the base
-- mean_tokens: The mean length of a reply
-- truncated: The share of replies that were cut off
-- no_answer: The share that gave no answer
-- generated_tokens: What building it alone would generate, with the teacher's tokens
-- trained_tokens: Tokens that got a loss in SFT and DPO, over all epochs of one seed
-- cost: The cost of building it alone, if the recipe gives prices
-- changes: Its changes to the recipe, with the tuned settings that it took
-- checkpoint: The weights of its first seed
-- finished: When it was measured, in UTC
-- called: With tools, the share of replies that made a call
-- stumbled: The share in which a call failed
-- recovered: The share of those that still ended correct
SELECT
    comparison, split, arm, version,
    (metrics ->> 'problems')::BIGINT AS problems,
    (metrics ->> 'seeds')::BIGINT AS seeds,
    (metrics ->> '$."pass@1"')::DOUBLE AS pass_rate,
    (metrics ->> '$."pass@1_low"')::DOUBLE AS pass_low,
    (metrics ->> '$."pass@1_high"')::DOUBLE AS pass_high,
    (metrics ->> '$.over_plain.gain')::DOUBLE AS gain,
    (metrics ->> '$.over_plain.gain_low')::DOUBLE AS gain_low,
    (metrics ->> '$.over_plain.gain_high')::DOUBLE AS gain_high,
    metrics ->> '$.over_plain.outcome' AS outcome,
    json_array_length(metrics, '$.over_plain.gained')::BIGINT AS gained,
    json_array_length(metrics, '$.over_plain.lost')::BIGINT AS lost,
    json_array_length(metrics, '$.over_plain_on_unsolved.gained')::BIGINT AS gained_unsolved,
    json_array_length(metrics, '$.over_plain_on_unsolved.lost')::BIGINT AS lost_unsolved,
    (metrics ->> '$.over_base.gain')::DOUBLE AS gain_over_base,
    (metrics ->> 'mean_tokens')::DOUBLE AS mean_tokens,
    (metrics ->> 'truncated')::DOUBLE AS truncated,
    (metrics ->> 'no_answer')::DOUBLE AS no_answer,
    (metrics ->> 'generated_tokens')::BIGINT AS generated_tokens,
    (metrics ->> 'trained_tokens')::BIGINT AS trained_tokens,
    (metrics ->> 'cost')::DOUBLE AS cost,
    settings AS changes, checkpoint, finished,
    (metrics ->> 'called')::DOUBLE AS called,
    (metrics ->> 'stumbled')::DOUBLE AS stumbled,
    (metrics ->> 'recovered')::DOUBLE AS recovered
FROM runs
WHERE stage = 'compare'
ORDER BY max(finished) OVER (PARTITION BY comparison), comparison, split DESC,
    list_position(['base', 'plain', 'default'], arm), arm
