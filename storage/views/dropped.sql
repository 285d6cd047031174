-- Every row that a decision dropped.
-- id: The problem, attempt, correction, rejection or variant
SELECT DISTINCT subject_id AS id FROM decisions WHERE NOT kept
