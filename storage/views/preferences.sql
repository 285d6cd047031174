-- A right and a wrong continuation of one prefix. A correction's pair parts at a trusted wrong step,
-- and the reflection is in neither side. A pair of whole samples has an empty prefix. If `finished`,
-- both sides run to the end of the turn; if not, each is one step.
-- id: The correction, or for a pair of samples the wrong attempt
-- problem_id: Its problem
-- attempt_id: The wrong attempt
-- method: The method that made the correction, or plain
-- system: The system message
-- prompt: The user message
-- prefix: The attempt up to its wrong step
-- chosen: How the correction goes on from there
-- rejected: How the attempt went on
-- finished: Whether both end the turn
-- split: train or validation
WITH pairs AS (
    SELECT
        paths.id, paths.problem_id, attempt_id, method, paths.system, paths.prompt,
        coalesce(array_to_string([s.text FOR s IN path IF s.kind = 'prefix'], ''), '') AS prefix,
        array_to_string([s.text FOR s IN path IF s.kind IN ('fix', 'continuation')], '') AS chosen,
        CASE WHEN finished THEN substr(response, length(prefix) + 1) ELSE replaced END AS rejected,
        finished
    FROM paths JOIN attempts ON attempts.id = attempt_id
    WHERE replaced IS NOT NULL AND turns IS NULL AND NOT restart
      AND paths.id NOT IN (SELECT subject_id FROM decisions WHERE NOT kept AND filter <> 'surplus')
    UNION ALL
    SELECT
        wrong.id, wrong.problem_id, wrong.id, 'plain', wrong.system, wrong.prompt,
        '', solved.response, wrong.response, true
    FROM sample_pairs
    JOIN attempts AS solved ON solved.id = chosen_id
    JOIN attempts AS wrong ON wrong.id = rejected_id
)
SELECT pairs.*, coalesce(placements.split, 'train') AS split
FROM pairs LEFT JOIN placements USING (problem_id)
WHERE trim(chosen, E' \n') <> trim(rejected, E' \n')
  AND attempt_id NOT IN (FROM dropped)
  AND problem_id NOT IN (FROM dropped)
QUALIFY id = min(id) OVER (PARTITION BY attempt_id, chosen)
