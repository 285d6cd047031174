-- A right and a wrong continuation of one prefix, which part at the wrong step. If `finished`, both
-- run to the end of the turn; if not, each is one step. The reflection is in neither.
-- id: The correction
-- problem_id: Its problem
-- attempt_id: The wrong attempt
-- method: The method that made the correction
-- system: The system message
-- prompt: The user message
-- prefix: The attempt up to its wrong step
-- chosen: How the correction goes on from there
-- rejected: How the attempt went on
-- finished: Whether both end the turn
-- split: train or validation
WITH pairs AS (
    SELECT
        corrections.id, corrections.problem_id, attempt_id, method, corrections.system, corrections.prompt,
        coalesce(array_to_string([s.text FOR s IN segments IF s.kind = 'prefix'], ''), '') AS prefix,
        array_to_string([s.text FOR s IN segments IF s.kind IN ('fix', 'continuation')], '') AS mended,
        -- After a reflection the fix lacks the opening tag, which the wrong step has already written.
        CASE WHEN NOT contains(mended, '<think>') THEN regexp_extract(replaced, '^\s*<think>\s*') ELSE '' END
            || mended AS chosen,
        CASE WHEN finished THEN substr(response, length(prefix) + 1) ELSE replaced END AS rejected,
        finished
    FROM corrections JOIN attempts ON attempts.id = attempt_id
    WHERE replaced IS NOT NULL AND turns IS NULL AND (evidence ->> 'restart') IS NULL
      AND corrections.id NOT IN (FROM dropped)
      AND attempt_id NOT IN (FROM dropped)
      AND corrections.problem_id NOT IN (FROM dropped)
)
SELECT pairs.* EXCLUDE (mended), coalesce(placements.split, 'train') AS split
FROM pairs LEFT JOIN placements USING (problem_id)
WHERE trim(chosen, E' \n') <> trim(rejected, E' \n')
QUALIFY id = min(id) OVER (PARTITION BY attempt_id, chosen)
