-- The notes in use: those that won their trial, unless an override withdrew a problem behind them.
-- id: The note
-- topic: The kind of problem
-- trigger: When it applies
-- action: What to do then
-- gain: How much it raised the pass rate in its trial
-- trial_problems: The problems that this was measured on
-- problem_ids: The problems that it came from
SELECT id, topic, trigger, action, score_with - score_without AS gain, trial_problems, problem_ids
FROM notes
WHERE status = 'accepted' AND NOT list_has_any(
    problem_ids,
    (SELECT coalesce(list(subject_id), []) FROM decisions WHERE NOT kept AND stage = 'overrides')
)
