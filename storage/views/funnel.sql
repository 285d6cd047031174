-- How many rows reach each point of the build, in order.
-- position: The order of the steps
-- step: What is counted
-- count: How many
SELECT * FROM (VALUES
    (1, 'problems', (SELECT count(*) FROM problems)),
    (2, 'problems kept', (SELECT count(*) FROM problems WHERE id NOT IN (FROM dropped))),
    (3, 'attempts', (SELECT count(*) FROM attempts WHERE purpose IN ('plain', 'injected'))),
    (4, 'wrong', (SELECT count(*) FROM attempts WHERE purpose IN ('plain', 'injected') AND verdict = 'wrong')),
    (5, 'located', (SELECT count(*) FROM diagnoses)),
    (6, 'corrected', (SELECT count(DISTINCT attempt_id) FROM corrections)),
    (7, 'corrections', (SELECT count(*) FROM corrections)),
    (8, 'corrections kept', (SELECT count(*) FROM sft WHERE method <> 'plain')),
    (9, 'sft examples', (SELECT count(*) FROM sft)),
    (10, 'rl problems', (SELECT count(*) FROM rl))
) AS funnel(position, step, count)
ORDER BY position
