-- Every number that the scorer adds up follows from the probabilities and the weights.
WITH expected AS (
    SELECT factor_id, cell,
           weight * ln(greatest(probability / CASE WHEN is_term THEN base ELSE 1 END, 1e-300))
               AS log_value
    FROM stored_factors JOIN backed_probabilities USING (table_id)
)
SELECT factor_id, cell, stored.log_value AS stored, expected.log_value AS recomputed
FROM expected FULL JOIN stored_log_values AS stored USING (factor_id, cell)
WHERE (abs(stored.log_value - expected.log_value) <= 1e-9) IS NOT TRUE
