-- Every number that the scorer adds up follows from the probabilities and the weights.
WITH expected AS (
    SELECT factor_id, cell,
           weight * ln(CASE WHEN is_term THEN greatest(probability / nullif(base, 0), 1e-300)
                            WHEN probability = 0 AND strength = 0 THEN 1e-30
                            ELSE greatest(probability, 1e-300) END) AS recomputed
    FROM stored_factors JOIN backed_probabilities USING (table_id)
)
SELECT factor_id, cell, log_value AS stored, recomputed
FROM expected FULL JOIN stored_log_values USING (factor_id, cell)
WHERE (abs(log_value - recomputed) <= 1e-9) IS NOT TRUE
