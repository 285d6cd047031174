-- What each round of a loop achieved. Round 0 is the model that the loop started from.
-- loop: The loop
-- round: The round
-- version: The version that it built
-- checkpoint: The weights that it trained
-- pass_rate: pass@1 on the evaluation problems
-- pass_low: The low end of its 95% interval
-- pass_high: The high end
-- gained: Problems that it solves and the round before did not
-- lost: Problems that the round before solved and it does not
-- shrank: Error clusters that its model falls into less often than the one before, with both rates for an attempt. Null until a later build has sampled its model
WITH ends AS (
    SELECT *, settings ->> 'sampling' AS sampling,
        lag(settings ->> 'sampling') OVER (PARTITION BY loop ORDER BY round) AS earlier
    FROM (
        FROM runs WHERE stage = 'eval' AND loop IS NOT NULL
        QUALIFY finished = max(finished) OVER (PARTITION BY loop, round)
    )
),
tried AS (SELECT id, sampling FROM attempts WHERE purpose = 'plain'),
rates AS (
    SELECT sampling, error_clusters.id AS cluster_id, name, coalesce(errors, 0) / tries AS rate
    FROM (SELECT sampling, count(*) AS tries FROM tried GROUP BY ALL)
    CROSS JOIN error_clusters
    LEFT JOIN (
        SELECT sampling, cluster_id AS id, count(*) AS errors
        FROM error_members JOIN tried ON tried.id = attempt_id GROUP BY ALL
    ) USING (sampling, id)
),
changes AS (
    SELECT ends.id, coalesce(
        list(
            {'cluster_id': new.cluster_id, 'name': new.name, 'before': old.rate, 'after': new.rate}
            ORDER BY new.rate - old.rate, new.cluster_id
        ) FILTER (new.rate < old.rate),
        []
    ) AS shrank
    FROM ends
    JOIN rates AS new ON new.sampling = ends.sampling
    JOIN rates AS old ON old.sampling = ends.earlier AND old.cluster_id = new.cluster_id
    GROUP BY ends.id
)
SELECT
    loop, round, version, checkpoint,
    (metrics ->> '$."pass@1"')::DOUBLE AS pass_rate,
    (metrics ->> '$."pass@1_low"')::DOUBLE AS pass_low,
    (metrics ->> '$."pass@1_high"')::DOUBLE AS pass_high,
    json_array_length(metrics, 'gained')::BIGINT AS gained,
    json_array_length(metrics, 'lost')::BIGINT AS lost,
    shrank
FROM ends LEFT JOIN changes USING (id)
ORDER BY loop, round
