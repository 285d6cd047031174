-- The problems that the recipe names, less those screened out or withdrawn. Stages work on these.
-- id: The problem
-- question: Its question
-- answer: Its gold
-- imported_answer: Its gold as imported, if an override replaced or confirmed it
-- spec: What else its kind needs
-- reference: Its worked solution
-- source: The file that it came from
-- line: Its line there
-- meta: The source's other columns
SELECT * FROM problems
WHERE id IN (SELECT problem_id FROM ledger WHERE stage = 'import')
  AND id NOT IN (SELECT subject_id FROM decisions WHERE NOT kept AND stage IN ('screen', 'overrides'))
