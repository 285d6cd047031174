-- What rollback made of each attempt that holds a failed tool call.
-- attempt_id: The attempt
-- problem_id: Its problem
-- source: The file that it was imported from
-- verdict: The attempt's own verdict
-- outcome: shallow, deep (if any of its splices was), or left alone
-- correction_id: The purified trace
-- method: purify, from the attempt's own retries, or retry_call, from new ones
-- shallow: Splices that kept the old reasoning
-- deep: Splices that replaced it
-- gate: If it was left alone, the check that stopped it. Null if it was not tried, as past `per_problem`
-- reason: That check's reason
WITH purified AS (
    SELECT
        attempt_id, id AS correction_id, method,
        (evidence ->> 'shallow')::INTEGER AS shallow, (evidence ->> 'deep')::INTEGER AS deep
    FROM corrections WHERE method IN ('purify', 'retry_call')
    QUALIFY row_number() OVER (PARTITION BY attempt_id ORDER BY method, id) = 1
),
refused AS (
    SELECT tried.attempt_id, filter AS gate, reason
    FROM rejections AS tried JOIN decisions ON subject_id = tried.id
    WHERE method IN ('purify', 'retry_call') AND tried.attempt_id NOT IN (SELECT attempt_id FROM purified)
    QUALIFY row_number() OVER (PARTITION BY tried.attempt_id ORDER BY method DESC, tried.id) = 1
)
SELECT
    id AS attempt_id, problem_id, source, verdict,
    CASE WHEN deep > 0 THEN 'deep' WHEN shallow > 0 THEN 'shallow' ELSE 'left alone' END AS outcome,
    correction_id, method, shallow, deep, gate, reason
FROM attempts
LEFT JOIN purified ON purified.attempt_id = id
LEFT JOIN refused ON refused.attempt_id = id
WHERE list_contains([s.kind FOR s IN turns], 'error')
