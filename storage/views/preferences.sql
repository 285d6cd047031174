-- A right and a wrong continuation of one prefix. A correction's pair parts at a trusted wrong step,
-- and the reflection is in neither side. A pair of whole samples has an empty prefix. If `finished`,
-- both sides run to the end of the turn; if not, each is one step. In a trace with tools, each
-- side is what the model says in one turn, up to the end of its calls.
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
-- history: In a trace with tools, the prefix as segments, which have their roles
-- tools: The tools that an imported trace declares
WITH named AS (
    SELECT paths.*, response, turns, [s.kind FOR s IN path] AS kinds
    FROM paths JOIN attempts ON attempts.id = attempt_id
    WHERE replaced IS NOT NULL AND NOT restart
      AND paths.id NOT IN (SELECT subject_id FROM decisions WHERE NOT kept AND filter <> 'surplus')
),
by_turn AS (
    SELECT
        *,
        list_position([k NOT IN ('prefix', 'tool_output') FOR k IN kinds], true) AS first_new,
        path[:first_new - 1] AS history,
        path[first_new:] AS rest,
        coalesce(list_position(kinds[first_new:], 'tool_output') - 1, len(rest)) AS said
    FROM named
    WHERE id IN (SELECT id FROM corrections WHERE (evidence ->> 'turn') IS NOT NULL)
),
pairs AS (
    SELECT
        id, problem_id, attempt_id, method, system, prompt,
        coalesce(array_to_string([s.text FOR s IN path IF s.kind = 'prefix'], ''), '') AS prefix,
        array_to_string([s.text FOR s IN path IF s.kind IN ('fix', 'continuation')], '') AS chosen,
        CASE WHEN finished THEN substr(response, length(prefix) + 1) ELSE replaced END AS rejected,
        finished, NULL AS history
    FROM named WHERE turns IS NULL AND 'tool_output' NOT IN kinds
    UNION ALL
    SELECT
        id, problem_id, attempt_id, method, system, prompt,
        coalesce(array_to_string([s.text FOR s IN history], ''), ''),
        array_to_string([s.text FOR s IN rest[:said]], ''),
        replaced,
        -- A call whose output comes inside the assistant's turn does not end that turn.
        NOT list_contains([s.kind = 'tool_output' AND s.role = 'assistant' FOR s IN path || coalesce(turns, [])], true),
        history
    FROM by_turn
    UNION ALL
    SELECT
        wrong.id, wrong.problem_id, wrong.id, 'plain', wrong.system, wrong.prompt,
        '', solved.response, wrong.response, true, NULL
    FROM sample_pairs
    JOIN attempts AS solved ON solved.id = chosen_id
    JOIN attempts AS wrong ON wrong.id = rejected_id
)
SELECT pairs.* EXCLUDE history, coalesce(placements.split, 'train') AS split, history, tools
FROM pairs
LEFT JOIN placements USING (problem_id)
LEFT JOIN (SELECT id AS attempt_id, tools FROM attempts WHERE tools IS NOT NULL) USING (attempt_id)
WHERE trim(chosen, E' \n') <> trim(rejected, E' \n')
  AND attempt_id NOT IN (FROM dropped)
  AND problem_id NOT IN (FROM dropped)
QUALIFY id = min(id) OVER (PARTITION BY attempt_id, chosen)
