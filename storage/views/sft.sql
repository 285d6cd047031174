-- Training examples as segments: the plain attempts that were correct, and the corrections as the
-- table `rendering` says.
-- id: The correction or attempt
-- problem_id: Its problem
-- attempt_id: The attempt that it corrects, or is
-- family: plain, reflection, intervention or rollback
-- method: The method that made it, or plain
-- system: The system message
-- prompt: The user message
-- segments: What follows the prompt
-- finished: Whether the turn ends here
-- split: train or validation
-- tools: The tools that an imported trace declares
WITH examples AS (
    SELECT
        id, problem_id, attempt_id, family, method, system, prompt,
        if('path' IN (FROM rendering), path, segments) AS segments, finished
    FROM paths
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
SELECT examples.*, coalesce(placements.split, 'train') AS split, tools
FROM examples LEFT JOIN placements USING (problem_id)
LEFT JOIN (SELECT id AS attempt_id, tools FROM attempts WHERE tools IS NOT NULL) USING (attempt_id)
WHERE coalesce(placements.sft, true)
  AND id NOT IN (FROM dropped)
  -- Selection judges a correct attempt and a correction of it each on its own.
  AND attempt_id NOT IN (SELECT subject_id FROM decisions WHERE NOT kept AND stage <> 'select')
  AND problem_id NOT IN (FROM dropped)
