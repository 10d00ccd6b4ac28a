-- The stored CMI of each pair follows from the counts, and each edge carries its pair's.
SELECT variable_a, variable_b, stored.cmi AS stored, recomputed.cmi AS recomputed
FROM stored_cmi AS stored LEFT JOIN recomputed_cmi AS recomputed USING (variable_a, variable_b)
WHERE has_counts AND (abs(stored.cmi - recomputed.cmi) <= 1e-9) IS NOT TRUE
UNION ALL
SELECT parent, child, stored_edges.cmi, stored_cmi.cmi
FROM stored_edges
LEFT JOIN stored_cmi ON variable_a = least(parent, child) AND variable_b = greatest(parent, child)
WHERE stored_edges.cmi IS DISTINCT FROM stored_cmi.cmi
