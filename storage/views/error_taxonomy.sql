-- How often each model makes each cluster's kind of mistake. A cluster keeps its id across versions.
-- cluster_id: The cluster
-- name: Its name
-- model: The model's name
-- revision: Its revision
-- errors: The model's errors in the cluster
-- share: Their share of the model's clustered errors
SELECT
    cluster_id, name, model, revision,
    count(*) AS errors,
    count(*) / sum(count(*)) OVER (PARTITION BY model, revision) AS share
FROM error_members
JOIN error_clusters ON error_clusters.id = cluster_id
JOIN attempts ON attempts.id = attempt_id
WHERE attempts.id NOT IN (FROM dropped) AND attempts.problem_id NOT IN (FROM dropped)
GROUP BY cluster_id, name, model, revision
ORDER BY cluster_id, model, revision
