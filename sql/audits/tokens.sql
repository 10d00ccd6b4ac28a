-- Every token's probability follows from the token counts.
WITH vocabulary AS (SELECT variable, count(DISTINCT token) AS size FROM stored_tokens GROUP BY ALL)
SELECT variable, token, class, log_probability AS stored,
       ln(greatest((n + alpha) / (sum(n) OVER (PARTITION BY variable, class) + alpha * size), 1e-300))
           AS recomputed
FROM stored_tokens JOIN vocabulary USING (variable) CROSS JOIN stored_model
QUALIFY (abs(stored - recomputed) <= 1e-9) IS NOT TRUE
