-- Prompts for RL that end on a failed tool call and its error, to teach recovery (Fission-GRPO).
-- id: Hash of the conversation
-- problem_id: Its problem
-- attempt_id: An attempt that began so
-- system: The system message
-- prompt: The user message
-- segments: What followed, up to and with the error
-- answer: The gold
-- split: train or validation
WITH failures AS (
    SELECT
        id AS attempt_id, problem_id, system, prompt, turns, [s.kind FOR s IN turns] AS kinds,
        -- The first of a run of failures: the later ones would repeat it.
        unnest([
            i FOR i IN range(1, len(turns) + 1)
            IF kinds[i] = 'error'
               AND coalesce([k FOR k IN kinds[:i - 1] IF k <> 'tool_output'][-1], '') <> 'error'
        ]) AS place
    FROM attempts
    WHERE turns IS NOT NULL AND purpose = 'plain' AND variant_id IS NULL
      AND id NOT IN (SELECT subject_id FROM decisions WHERE NOT kept AND stage IN ('overrides', 'generate'))
),
prompts AS (
    SELECT
        *,
        coalesce(list_position([k = 'tool_output' FOR k IN kinds[place + 1:]], false) - 1, len(kinds))
            AS outputs,
        turns[:place + outputs] AS segments
    FROM failures
)
SELECT
    left(md5(json_array(prompts.problem_id, system, prompt, segments)), 24) AS id,
    prompts.problem_id, min(attempt_id) AS attempt_id, system, prompt, segments, answer,
    coalesce(placements.split, 'train') AS split
FROM prompts
JOIN problems ON problems.id = prompts.problem_id
LEFT JOIN placements ON placements.problem_id = prompts.problem_id
WHERE prompts.problem_id NOT IN (FROM dropped)
GROUP BY ALL
