-- Every token's probability follows from the token counts.
WITH vocabulary AS (
    SELECT variable, count(DISTINCT token) AS size FROM stored_tokens GROUP BY variable
),
class_total AS (SELECT variable, class, sum(n) AS total FROM stored_tokens GROUP BY variable, class),
compared AS (
    SELECT variable, token, class, log_probability AS stored,
           ln(greatest((n + alpha) / nullif(total + alpha * size, 0), 1e-300)) AS recomputed
    FROM stored_tokens
    LEFT JOIN vocabulary USING (variable)
    LEFT JOIN class_total USING (variable, class)
    CROSS JOIN stored_model
)
SELECT * FROM compared WHERE (abs(stored - recomputed) <= 1e-9) IS NOT TRUE
