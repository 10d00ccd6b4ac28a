-- What each token of a weighted text adds to a score follows from the token counts and the weights.
WITH stored AS (
    FROM stored_tokens UNION ALL BY NAME
    SELECT NULL::DOUBLE AS log_value, NULL::DOUBLE AS absent_value WHERE false
),
recomputed AS MATERIALIZED (FROM token_values),
absent AS (
    SELECT variable, token, max(log_value - length_value) AS absent_value
    FROM recomputed WHERE n = 0 GROUP BY ALL
)
SELECT variable, token, class, stored.log_value AS stored, recomputed.log_value AS recomputed,
       stored.absent_value AS stored_absent, absent.absent_value AS recomputed_absent
FROM stored
LEFT JOIN recomputed USING (variable, token, class)
LEFT JOIN absent USING (variable, token)
WHERE (coalesce(stored.log_value, recomputed.log_value) IS NULL
       OR abs(stored.log_value - recomputed.log_value) <= 1e-9) IS NOT TRUE
   OR (coalesce(stored.absent_value, absent.absent_value) IS NULL
       OR abs(stored.absent_value - absent.absent_value) <= 1e-9) IS NOT TRUE
