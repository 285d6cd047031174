-- Training examples as segments: the corrections, and the plain attempts that were correct.
WITH examples AS (
    SELECT id, problem_id, attempt_id, family, method, system, prompt, segments, finished
    FROM corrections
    UNION ALL
    SELECT
        id, problem_id, id, 'plain', 'plain', system, prompt,
        coalesce(turns, [{
            'text': response, 'role': 'assistant', 'kind': 'continuation', 'origin': 'policy', 'train': true
        }]),
        true
    FROM attempts
    WHERE purpose = 'plain' AND verdict = 'correct'
)
SELECT examples.*, coalesce(placements.split, 'train') AS split
FROM examples LEFT JOIN placements USING (problem_id)
WHERE coalesce(placements.sft, true)
  AND id NOT IN (FROM dropped)
  AND attempt_id NOT IN (FROM dropped)
  AND problem_id NOT IN (FROM dropped)
