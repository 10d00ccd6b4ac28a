-- Conditional mutual information in nats, as it follows from the counts.
-- N I(A; B | C) = h(A, B, C) + h(C) - h(A, C) - h(B, C), where h sums n ln n over a table.
CREATE OR REPLACE TEMP VIEW recomputed_cmi AS
WITH entropy AS MATERIALIZED (
    SELECT scope_id, width, sum(n * ln(greatest(n, 1e-300))) AS h, sum(n) AS total
    FROM flat_counts JOIN scopes USING (scope_id)
    WHERE bag = 0 AND width <= 2
    GROUP BY scope_id, width
),
single AS (SELECT variable, h FROM entropy JOIN scope_axes USING (scope_id) WHERE width = 1)
SELECT variable_a, variable_b, (pair.h + class.h - a.h - b.h) / nullif(class.total, 0) AS cmi
FROM pair_scopes
JOIN entropy AS pair USING (scope_id)
JOIN single AS a ON a.variable = variable_a
JOIN single AS b ON b.variable = variable_b
CROSS JOIN (SELECT h, total FROM entropy WHERE width = 0) AS class;
