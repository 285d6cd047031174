-- How often each checkpoint of a model makes each type of error. A checkpoint is a revision that ends in a number, such as step100.
-- model: The model's name
-- revision: The checkpoint
-- step: Its number
-- error_type: The diagnosed type, or else the verdict: wrong, undecided, no_answer or truncated
-- errors: The checkpoint's plain attempts with that error
-- attempts: All its plain attempts
-- rate: errors / attempts
-- growth: The rate, less that of the model's first checkpoint
WITH counts AS (
    SELECT
        model, revision, try_cast(regexp_extract(revision, '^\D*(\d+)$', 1) AS BIGINT) AS step,
        if(verdict = 'correct', NULL, coalesce(error_type, verdict)) AS error_type, count(*) AS n
    FROM attempts LEFT JOIN diagnoses ON diagnoses.attempt_id = attempts.id
    WHERE purpose = 'plain' AND step IS NOT NULL
      AND attempts.id NOT IN (SELECT subject_id FROM decisions WHERE NOT kept AND stage = 'overrides')
      AND attempts.problem_id NOT IN (FROM dropped)
    GROUP BY 1, 2, 3, 4
),
rates AS (
    SELECT
        model, revision, step, error_type, coalesce(n, 0) AS errors, tries AS attempts,
        errors / tries AS rate
    FROM (SELECT model, revision, step, sum(n)::BIGINT AS tries FROM counts GROUP BY ALL)
    JOIN (SELECT DISTINCT model, error_type FROM counts WHERE error_type IS NOT NULL) USING (model)
    LEFT JOIN counts USING (model, revision, step, error_type)
)
SELECT *, rate - first(rate) OVER (PARTITION BY model, error_type ORDER BY step, revision) AS growth
FROM rates
ORDER BY model, step, revision, growth DESC, error_type
