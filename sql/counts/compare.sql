-- The stored counts that differ from a recount of the source. Level -1 is a value that the model
-- has no level for.
SELECT scopes.variables, levels, "values", class_index, class,
       coalesce(stored.n, 0) AS stored, coalesce(recount.n, 0) AS recounted
FROM (FROM stored_counts WHERE bag = 0) AS stored
FULL JOIN recount USING (scope_id, levels, class_index)
JOIN scopes USING (scope_id)
WHERE (abs(stored.n - recount.n) <= 1e-11 * stored.n) IS NOT TRUE
ORDER BY len(levels), scope_id, levels, class_index
