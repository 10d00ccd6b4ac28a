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
