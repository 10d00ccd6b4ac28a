-- Every stored probability follows from the counts.
SELECT table_id, cell, n, total, stored, recomputed
FROM recomputed_probabilities
WHERE (abs(stored - recomputed) <= 1e-9 * recomputed) IS NOT TRUE
