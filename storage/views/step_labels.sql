-- Steps labelled right or wrong, for process reward models: wrong attempts up to a trusted first
-- error, correct attempts, and corrections without their error. A trace with tools is here only if
-- its steps are its turns, each with its output, and none that is labelled right failed or was wasted.
-- id: The attempt or correction
-- problem_id: Its problem
-- system: The system message
-- prompt: The user message
-- steps: The steps
-- labels: For each step, whether it is right
-- split: train or validation
-- confidence: For a wrong attempt, the chance that the step labelled wrong is its first error
WITH stepped AS NOT MATERIALIZED (
    SELECT *, [s.kind FOR s IN turns IF s.kind <> 'tool_output'] AS turn_kinds FROM attempts
    WHERE turns IS NULL OR (
        source IS NULL AND len(steps) = len(turn_kinds) AND starts_with(steps[1], turns[1].text || turns[2].text)
    )
),
labelled AS (
    SELECT
        id, stepped.problem_id, id AS attempt_id, system, prompt, steps[:first_error_step + 1] AS steps,
        [step < first_error_step FOR step IN range(first_error_step + 1)] AS labels, confidence
    FROM stepped JOIN diagnoses ON attempt_id = id
    WHERE verdict IN ('wrong', 'no_answer') AND purpose IN ('plain', 'injected') AND trusted IS NOT false
      AND (turns IS NULL OR 'error' NOT IN turn_kinds[:first_error_step])
    UNION ALL
    SELECT id, problem_id, id, system, prompt, steps, [true FOR step IN steps], NULL
    FROM stepped
    WHERE verdict = 'correct' AND purpose = 'plain' AND (turns IS NULL OR 'error' NOT IN turn_kinds)
      AND id NOT IN (
          SELECT attempt_id FROM corrections WHERE method = 'drop_calls'
          UNION ALL SELECT attempt_id FROM rejections WHERE method = 'drop_calls'
      )
    UNION ALL
    SELECT id, problem_id, attempt_id, system, prompt, steps, [true FOR step IN steps], NULL
    FROM corrections
    WHERE NOT list_contains([s.kind FOR s IN segments], 'tool_output')
       OR (evidence ->> 'turn') IS NOT NULL AND attempt_id IN (SELECT id FROM attempts WHERE source IS NULL)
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
