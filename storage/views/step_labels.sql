-- Steps labelled right or wrong, for process reward models: wrong attempts up to a trusted first
-- error, correct attempts, and corrections without their error.
-- id: The attempt or correction
-- problem_id: Its problem
-- system: The system message
-- prompt: The user message
-- steps: The steps
-- labels: For each step, whether it is right
-- split: train or validation
-- confidence: For a wrong attempt, the chance that the step labelled wrong is its first error
WITH labelled AS (
    SELECT
        id, attempts.problem_id, id AS attempt_id, system, prompt, steps[:first_error_step + 1] AS steps,
        [step < first_error_step FOR step IN range(first_error_step + 1)] AS labels, confidence
    FROM attempts JOIN diagnoses ON attempt_id = id
    WHERE verdict = 'wrong' AND purpose IN ('plain', 'injected') AND turns IS NULL
      AND trusted IS NOT false
    UNION ALL
    SELECT id, problem_id, id, system, prompt, steps, [true FOR step IN steps], NULL
    FROM attempts
    WHERE verdict = 'correct' AND purpose = 'plain' AND turns IS NULL
    UNION ALL
    SELECT id, problem_id, attempt_id, system, prompt, steps, [true FOR step IN steps], NULL
    FROM corrections
    WHERE NOT list_contains([s.kind FOR s IN segments], 'tool_output')
)
SELECT
    id, problem_id, system, prompt, steps, labels,
    coalesce(placements.split, 'train') AS split, confidence
FROM labelled LEFT JOIN placements USING (problem_id)
WHERE len(steps) > 0
  AND id NOT IN (SELECT subject_id FROM decisions WHERE NOT kept AND filter <> 'surplus')
  AND attempt_id NOT IN (FROM dropped)
  AND problem_id NOT IN (FROM dropped)
QUALIFY id = min(id) OVER (PARTITION BY problem_id, steps, labels)
