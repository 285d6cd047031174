-- What each correction method made, and what that cost.
-- family: reflection, intervention or rollback
-- method: The method
-- proposed: Its corrections and its rejected proposals
-- passed: Those that passed every gate
-- kept: Those that selection kept
-- yield: passed / proposed
-- generated_tokens: Tokens generated for all that it proposed
-- tokens_per_kept: generated_tokens / kept
WITH proposals AS (
    SELECT family, method, generated_tokens, true AS passed, id IN (SELECT id FROM sft) AS kept
    FROM corrections
    UNION ALL
    SELECT family, method, generated_tokens, false, false FROM rejections
)
SELECT
    family, method,
    count(*) AS proposed,
    count(*) FILTER (passed) AS passed,
    count(*) FILTER (kept) AS kept,
    avg(passed::INTEGER) AS yield,
    sum(generated_tokens)::BIGINT AS generated_tokens,
    sum(generated_tokens) / nullif(count(*) FILTER (kept), 0) AS tokens_per_kept
FROM proposals
GROUP BY family, method
ORDER BY family, method
