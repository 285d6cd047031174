-- The problems that the recipe names, less those screened out or withdrawn. Stages work on these.
SELECT * FROM problems
WHERE id IN (SELECT problem_id FROM ledger WHERE stage = 'import')
  AND id NOT IN (SELECT subject_id FROM decisions WHERE NOT kept AND stage IN ('screen', 'overrides'))
