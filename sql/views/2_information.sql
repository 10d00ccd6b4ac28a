-- Conditional mutual information in nats: as stored, and as it follows from the counts.

CREATE OR REPLACE TEMP VIEW cmi AS SELECT variable_a, variable_b, cmi FROM stored_cmi;
CREATE OR REPLACE TEMP VIEW edges AS FROM stored_edges;

-- N I(A; B | C) = h(A, B, C) + h(C) - h(A, C) - h(B, C), where h sums n ln n over a table.
CREATE OR REPLACE TEMP VIEW count_entropies AS
SELECT any_value(variables) AS variables, sum(n * ln(greatest(n, 1e-300))) AS h, sum(n) AS total
FROM stored_counts WHERE bag = 0 AND len(levels) <= 2
GROUP BY scope_id;

CREATE OR REPLACE TEMP VIEW recomputed_cmi AS
WITH each AS MATERIALIZED (FROM count_entropies),
single AS (SELECT variables[1] AS variable, h FROM each WHERE len(variables) = 1)
SELECT a.variable AS variable_a, b.variable AS variable_b,
       (pair.h + class.h - a.h - b.h) / class.total AS cmi
FROM each AS pair
JOIN single AS a ON a.variable = pair.variables[1]
JOIN single AS b ON b.variable = pair.variables[2]
CROSS JOIN (FROM each WHERE len(variables) = 0) AS class;
