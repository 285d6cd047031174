-- The id of every row that a decision dropped.
SELECT DISTINCT subject_id AS id FROM decisions WHERE NOT kept
