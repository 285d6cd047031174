-- Problems for RL, each with its ladder from the easiest form to the open one, and the index of
-- the rung on which it starts. A problem that was not reformulated has an empty ladder.
WITH ladders AS (
    SELECT
        problem_id,
        list({'variant_id': id, 'format': format, 'prompt': prompt, 'answer': answer, 'pass_rate': pass_rate} ORDER BY rung) AS ladder,
        list_position(list(start ORDER BY rung), true) - 1 AS start_rung
    FROM variants
    WHERE id NOT IN (FROM dropped)
    GROUP BY problem_id
)
SELECT
    problems.id AS problem_id, question, answer,
    coalesce(ladder, []) AS ladder,
    coalesce(start_rung, 0) AS start_rung,
    coalesce(placements.split, 'train') AS split
FROM problems
LEFT JOIN ladders ON ladders.problem_id = problems.id
LEFT JOIN placements ON placements.problem_id = problems.id
WHERE coalesce(placements.rl, true) AND problems.id NOT IN (FROM dropped)
