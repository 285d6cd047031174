-- Problems for RL, each with its ladder of easier forms.
-- problem_id: The problem
-- question: Its question, with no answer-format instruction
-- answer: Its gold
-- ladder: Its forms from the easiest to the open one. Empty if it was not reformulated
-- start_rung: The index into `ladder`, from 0, at which it starts
-- split: train or validation
WITH ladders AS (
    SELECT
        problem_id,
        list(
            {'variant_id': id, 'format': format, 'prompt': prompt, 'answer': answer, 'pass_rate': pass_rate}
            ORDER BY rung
        ) AS ladder,
        list_position(list(start ORDER BY rung), true) - 1 AS start_rung
    FROM variants
    WHERE format = 'open' OR id NOT IN (FROM dropped)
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
