-- What each token of a weighted text adds to a score follows from the token counts and the weights.
WITH again AS MATERIALIZED (SELECT * FROM token_values),
absent AS (
    SELECT variable, token, max(log_value - length_value) AS recomputed_absent
    FROM again WHERE n = 0 GROUP BY variable, token
),
compared AS (
    SELECT variable, token, class, stored_tokens.log_value AS stored, again.log_value AS recomputed,
           absent_value AS stored_absent, recomputed_absent
    FROM stored_tokens
    LEFT JOIN again USING (variable, token, class)
    LEFT JOIN absent USING (variable, token)
)
SELECT * FROM compared
WHERE (coalesce(stored, recomputed) IS NULL OR abs(stored - recomputed) <= 1e-9) IS NOT TRUE
   OR (coalesce(stored_absent, recomputed_absent) IS NULL
       OR abs(stored_absent - recomputed_absent) <= 1e-9) IS NOT TRUE
