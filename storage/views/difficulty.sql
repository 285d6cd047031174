-- Samples and successes by problem, model revision and sampling settings. Plain attempts only.
SELECT
    problem_id, model, revision, sampling,
    count(*) AS samples,
    count(*) FILTER (verdict = 'correct') AS successes,
    successes / samples AS pass_rate
FROM attempts
WHERE purpose = 'plain'
  AND id NOT IN (SELECT subject_id FROM decisions WHERE NOT kept AND stage = 'overrides')
  AND problem_id NOT IN (FROM dropped)
GROUP BY problem_id, model, revision, sampling
