-- The types of error that each model makes in its plain attempts.
-- model: The model's name
-- revision: Its revision
-- error_type: The type
-- errors: Diagnoses of that type
-- share: Their share of the model's diagnoses
SELECT
    model, revision, error_type,
    count(*) AS errors,
    count(*) / sum(count(*)) OVER (PARTITION BY model, revision) AS share
FROM diagnoses JOIN attempts ON attempts.id = diagnoses.attempt_id
WHERE purpose = 'plain'
  AND attempts.id NOT IN (FROM dropped) AND attempts.problem_id NOT IN (FROM dropped)
GROUP BY model, revision, error_type
ORDER BY model, revision, errors DESC, error_type
