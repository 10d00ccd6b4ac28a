-- Every number that the scorer adds up follows from the probabilities and the weights.
WITH expected AS (
    SELECT factor_id, cell,
           weight * ln(CASE WHEN is_term THEN greatest(probability / base, 1e-300)
                            WHEN probability = 0 AND strength = 0 THEN 1e-30
                            ELSE greatest(probability, 1e-300) END) AS log_value
    FROM stored_factors JOIN backed_probabilities USING (table_id)
)
SELECT factor_id, cell, stored.log_value AS stored, expected.log_value AS recomputed
FROM expected FULL JOIN stored_log_values AS stored USING (factor_id, cell)
WHERE (abs(stored.log_value - expected.log_value) <= 1e-9) IS NOT TRUE
