-- Samples and successes by problem, model revision and sampling settings. Plain attempts only.
-- problem_id: The problem
-- model: The model's name
-- revision: Its revision
-- sampling: The hash of its sampling settings
-- samples: Its attempts, with those that were cut off or gave no answer
-- successes: Those that were correct
-- pass_rate: successes / samples
-- pass_low: The low end of the pass rate's 95% Wilson interval
-- pass_high: The high end
WITH counts AS (
    SELECT
        problem_id, model, revision, sampling,
        count(*) AS samples,
        count(*) FILTER (verdict = 'correct') AS successes,
        successes / samples AS pass_rate,
        (successes + 1.96 ^ 2 / 2) / (samples + 1.96 ^ 2) AS centre,
        1.96 * sqrt(successes * (1 - pass_rate) + 1.96 ^ 2 / 4) / (samples + 1.96 ^ 2) AS margin
    FROM attempts
    WHERE purpose = 'plain'
      AND id NOT IN (SELECT subject_id FROM decisions WHERE NOT kept AND stage = 'overrides')
      AND problem_id NOT IN (FROM dropped)
    GROUP BY problem_id, model, revision, sampling
)
SELECT
    * EXCLUDE (centre, margin),
    if(successes = 0, 0, centre - margin) AS pass_low,
    if(successes = samples, 1, centre + margin) AS pass_high
FROM counts
