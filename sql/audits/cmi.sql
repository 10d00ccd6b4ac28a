-- The stored CMI of each pair follows from the counts, and each edge carries its pair's.
WITH either_way AS (
    SELECT variable_a AS parent, variable_b AS child, cmi FROM stored_cmi
    UNION ALL
    SELECT variable_b, variable_a, cmi FROM stored_cmi
)
SELECT variable_a, variable_b, stored_cmi.cmi AS stored, recomputed_cmi.cmi AS recomputed
FROM stored_cmi LEFT JOIN recomputed_cmi USING (variable_a, variable_b)
WHERE has_counts AND (abs(stored_cmi.cmi - recomputed_cmi.cmi) <= 1e-9) IS NOT TRUE
UNION ALL
SELECT parent, child, stored_edges.cmi AS stored, either_way.cmi AS recomputed
FROM stored_edges LEFT JOIN either_way USING (parent, child)
WHERE stored_edges.cmi IS DISTINCT FROM either_way.cmi
