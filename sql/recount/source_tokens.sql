-- The stored token counts that differ from a recount of the source.
WITH recount AS (
    SELECT variable, token, class, sum(weight) AS n
    FROM found_tokens JOIN stored_classes AS classes USING (class_index)
    WHERE (variable, token) IN (SELECT (variable, token) FROM stored_tokens)
    GROUP BY ALL
)
SELECT variable, token, class, coalesce(stored.n, 0) AS stored, coalesce(recount.n, 0) AS recounted
FROM stored_tokens AS stored FULL JOIN recount USING (variable, token, class)
WHERE (abs(stored.n - recount.n) <= 1e-11 * stored.n) IS NOT TRUE
