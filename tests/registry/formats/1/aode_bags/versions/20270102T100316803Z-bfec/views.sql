CREATE OR REPLACE TEMP VIEW stored_model AS
FROM read_parquet(coalesce(getvariable('model'), '.') || '/model.parquet', hive_partitioning = false);
CREATE OR REPLACE TEMP VIEW stored_classes AS
FROM read_parquet(coalesce(getvariable('model'), '.') || '/classes.parquet', hive_partitioning = false);
CREATE OR REPLACE TEMP VIEW stored_variables AS
FROM read_parquet(coalesce(getvariable('model'), '.') || '/variables.parquet', hive_partitioning = false);
CREATE OR REPLACE TEMP VIEW stored_levels AS
FROM read_parquet(coalesce(getvariable('model'), '.') || '/levels.parquet', hive_partitioning = false);
CREATE OR REPLACE TEMP VIEW stored_pooled AS
FROM read_parquet(coalesce(getvariable('model'), '.') || '/pooled.parquet', hive_partitioning = false);
CREATE OR REPLACE TEMP VIEW stored_cmi AS
FROM read_parquet(coalesce(getvariable('model'), '.') || '/cmi.parquet', hive_partitioning = false);
CREATE OR REPLACE TEMP VIEW stored_edges AS
FROM read_parquet(coalesce(getvariable('model'), '.') || '/edges.parquet', hive_partitioning = false);
CREATE OR REPLACE TEMP VIEW stored_tables AS
FROM read_parquet(coalesce(getvariable('model'), '.') || '/tables.parquet', hive_partitioning = false);
CREATE OR REPLACE TEMP VIEW stored_components AS
FROM read_parquet(coalesce(getvariable('model'), '.') || '/components.parquet', hive_partitioning = false);
CREATE OR REPLACE TEMP VIEW stored_factors AS
FROM read_parquet(coalesce(getvariable('model'), '.') || '/factors.parquet', hive_partitioning = false);
CREATE OR REPLACE TEMP VIEW stored_tokens AS
FROM read_parquet(coalesce(getvariable('model'), '.') || '/tokens.parquet', hive_partitioning = false);
CREATE OR REPLACE TEMP VIEW stored_counts AS
FROM read_parquet(coalesce(getvariable('model'), '.') || '/counts.parquet', hive_partitioning = false);
CREATE OR REPLACE TEMP VIEW stored_probabilities AS
FROM read_parquet(coalesce(getvariable('model'), '.') || '/probabilities.parquet', hive_partitioning = false);
CREATE OR REPLACE TEMP VIEW stored_log_values AS
FROM read_parquet(coalesce(getvariable('model'), '.') || '/log_values.parquet', hive_partitioning = false);
-- The model's description, and its raw counts. A NULL value is the null level; a cell with no row
-- has a count of zero.

CREATE OR REPLACE TEMP VIEW model AS FROM stored_model;
CREATE OR REPLACE TEMP VIEW classes AS FROM stored_classes;
CREATE OR REPLACE TEMP VIEW variables AS FROM stored_variables;
CREATE OR REPLACE TEMP VIEW levels AS FROM stored_levels;
CREATE OR REPLACE TEMP VIEW tokens AS FROM stored_tokens;

CREATE OR REPLACE TEMP VIEW counts AS
SELECT variables, "values", class, n FROM stored_counts WHERE bag = 0;

CREATE OR REPLACE TEMP VIEW class_counts AS
SELECT class, n FROM counts WHERE len(variables) = 0;

CREATE OR REPLACE TEMP VIEW attribute_counts AS
SELECT variables[1] AS variable, "values"[1] AS value, class, n
FROM counts WHERE len(variables) = 1;

CREATE OR REPLACE TEMP VIEW pair_counts AS
SELECT variables[1] AS variable_a, "values"[1] AS value_a,
       variables[2] AS variable_b, "values"[2] AS value_b, class, n
FROM counts WHERE len(variables) = 2;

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

-- Probability tables and the factors that the scorer adds up, with names for their cells.

-- A table's cells are numbered in row-major order over its given variables and then its child.
CREATE OR REPLACE TEMP VIEW table_axes AS
WITH axis AS (
    SELECT table_id, unnest(list_append(given, child)) AS variable,
           unnest(range(len(given) + 1)) AS position
    FROM stored_tables
),
node AS (
    SELECT variable, size, bins, false AS is_class FROM stored_variables
    UNION ALL
    SELECT any_value(target), count(*), 0, true FROM stored_model, stored_classes
)
SELECT table_id, variable, position, size, bins, is_class,
       CAST(product(size) OVER (PARTITION BY table_id ORDER BY position DESC) / size AS BIGINT)
           AS stride
FROM axis JOIN node USING (variable);

CREATE OR REPLACE TEMP VIEW table_cells AS
WITH named AS (
    SELECT variable, list(value ORDER BY level) AS names FROM stored_levels GROUP BY variable
    UNION ALL
    SELECT any_value(target), list(class ORDER BY class_index) FROM stored_model, stored_classes
)
SELECT table_id, cell, any_value(probability) AS probability,
       any_value(names[cell // stride % size + 1]) FILTER (is_class) AS class,
       coalesce(list(variable ORDER BY position) FILTER (NOT is_class), []) AS variables,
       coalesce(list(names[cell // stride % size + 1] ORDER BY position) FILTER (NOT is_class), [])
           AS "values"
FROM stored_probabilities JOIN table_axes USING (table_id) JOIN named USING (variable)
GROUP BY table_id, cell;

-- P(variable = value | parents = parent_values, class), for each table that a factor uses. Where
-- the variable is the target, it is P(class | parents = parent_values).
CREATE OR REPLACE TEMP VIEW probabilities AS
SELECT table_id, child AS variable,
       CASE WHEN child = target THEN cells.class ELSE "values"[-1] END AS value,
       CASE WHEN child = target THEN variables ELSE variables[:-2] END AS parents,
       CASE WHEN child = target THEN "values" ELSE "values"[:-2] END AS parent_values,
       coalesce(cells.class, classes.class) AS class, probability
FROM table_cells AS cells
JOIN stored_tables USING (table_id)
LEFT JOIN stored_classes AS classes ON class_index = only_class
CROSS JOIN stored_model
WHERE table_id IN (SELECT table_id FROM stored_factors);

CREATE OR REPLACE TEMP VIEW weights AS
SELECT member, factor_id, given AS variables, weight, strength, spread
FROM stored_factors JOIN stored_tables USING (table_id)
WHERE is_term;

-- What each factor adds to the log score of a class. A NULL class means every class that the
-- component scores.
CREATE OR REPLACE TEMP VIEW factor_values AS
SELECT member, component, factor_id, variables, "values", class, log_value
FROM stored_factors JOIN stored_log_values USING (factor_id) JOIN table_cells USING (table_id, cell);

-- Every probability again from the counts: p = (n + strength * base) / (total + strength).

-- Each table's counts, with each bin's `spread` lent to its neighbours, one axis after another.
CREATE OR REPLACE TEMP VIEW table_counts AS
WITH RECURSIVE axes AS MATERIALIZED (FROM table_axes),
layout AS (
    SELECT table_id,
           list_append(list(stride ORDER BY variable) FILTER (NOT is_class),
                       coalesce(any_value(stride) FILTER (is_class), 0)) AS strides
    FROM axes GROUP BY table_id
),
ordered AS MATERIALIZED (
    SELECT table_id, stride, size, bins, spread,
           count(*) OVER (PARTITION BY table_id ORDER BY position) AS axis
    FROM axes JOIN stored_tables USING (table_id)
    WHERE spread > 0 AND bins > 2
),
lending AS (
    SELECT table_id, coalesce(pending, 0) AS pending,
           CAST(list_dot_product(list_append(levels, class_index)::DOUBLE[], strides::DOUBLE[])
                AS BIGINT) AS cell,
           sum(n) AS n
    FROM stored_tables
    JOIN layout USING (table_id)
    JOIN stored_counts USING (scope_id)
    LEFT JOIN (SELECT table_id, max(axis) AS pending FROM ordered GROUP BY ALL) USING (table_id)
    WHERE class_index = coalesce(only_class, class_index)
    GROUP BY ALL
    UNION ALL
    SELECT lending.table_id, pending - 1, cell + step * stride,
           sum(n * CASE WHEN step = 0 THEN 1 ELSE spread END)
    FROM lending
    JOIN ordered ON ordered.table_id = lending.table_id AND axis = pending
    CROSS JOIN (VALUES (-1), (0), (1)) AS steps(step)
    WHERE step = 0
       OR (cell // stride % size < bins AND cell // stride % size + step BETWEEN 0 AND bins - 1)
    GROUP BY ALL
)
SELECT table_id, cell, n FROM lending WHERE pending = 0;

-- Each stored probability beside the one it backs off to, which is uniform if it has no base.
CREATE OR REPLACE TEMP VIEW backed_probabilities AS
WITH shape AS (
    SELECT table_id, arg_max(size, position) AS outcomes,
           coalesce(list(size ORDER BY position)[-2], 1) AS last_given
    FROM table_axes GROUP BY table_id
)
SELECT own.table_id, own.cell, own.cell // outcomes AS context, strength, own.probability,
       CASE WHEN base_id IS NULL THEN 1 / outcomes ELSE base.probability END AS base
FROM stored_probabilities AS own
JOIN (stored_tables JOIN shape USING (table_id)) USING (table_id)
LEFT JOIN stored_probabilities AS base
       ON base.table_id = base_id
      AND base.cell = own.cell // (outcomes * last_given) * outcomes + own.cell % outcomes;

CREATE OR REPLACE TEMP VIEW recomputed_probabilities AS
WITH counted AS MATERIALIZED (FROM table_counts),
totals AS (
    SELECT table_id, cell // size AS context, sum(n) AS total
    FROM counted JOIN (FROM table_axes QUALIFY position = max(position) OVER (PARTITION BY table_id))
        USING (table_id)
    GROUP BY ALL
)
SELECT table_id, cell, coalesce(n, 0) AS n, coalesce(total, 0) AS total, strength, base,
       probability AS stored,
       (coalesce(n, 0) + strength * base) / (coalesce(total, 0) + strength) AS recomputed
FROM backed_probabilities
LEFT JOIN counted USING (table_id, cell)
LEFT JOIN totals USING (table_id, context);
