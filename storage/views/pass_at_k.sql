-- The unbiased estimate of pass@k, for k = 1, 2, 4 and so on, over problems with k samples or more.
-- model: The model's name
-- revision: Its revision
-- sampling: The hash of its sampling settings
-- k: The number of tries
-- problems: Problems with enough samples
-- pass_at_k: The mean chance that one of k tries is correct
SELECT
    model, revision, sampling, k,
    count(*) AS problems,
    avg(CASE
        WHEN successes = 0 THEN 0
        WHEN samples - successes < k THEN 1
        ELSE 1 - exp(
            lgamma(samples - successes + 1) - lgamma(samples - successes - k + 1)
            - lgamma(samples + 1) + lgamma(samples - k + 1)
        )
    END) AS pass_at_k
FROM difficulty JOIN (SELECT 1::BIGINT << range AS k FROM range(11)) ON k <= samples
GROUP BY model, revision, sampling, k
ORDER BY model, revision, sampling, k
