-- The views that put names to the numbers. No check reads them. A NULL value is the null level.

CREATE OR REPLACE TEMP VIEW model AS SELECT * FROM stored_model;
CREATE OR REPLACE TEMP VIEW classes AS SELECT * FROM stored_classes;
CREATE OR REPLACE TEMP VIEW variables AS SELECT * FROM stored_variables;
CREATE OR REPLACE TEMP VIEW levels AS SELECT * FROM stored_levels;
CREATE OR REPLACE TEMP VIEW tokens AS SELECT * FROM stored_tokens;
CREATE OR REPLACE TEMP VIEW cmi AS SELECT variable_a, variable_b, cmi FROM stored_cmi;
CREATE OR REPLACE TEMP VIEW edges AS SELECT * FROM stored_edges;

CREATE OR REPLACE TEMP VIEW attribute_counts AS
SELECT variable, value, class, count_levels.n
FROM count_levels
JOIN scopes USING (scope_id)
JOIN stored_levels USING (variable, level)
JOIN stored_classes USING (class_index)
WHERE bag = 0 AND width = 1;

CREATE OR REPLACE TEMP VIEW pair_counts AS
SELECT variable_a, a.value AS value_a, variable_b, b.value AS value_b, class, flat_counts.n
FROM flat_counts
JOIN pair_scopes USING (scope_id)
JOIN stored_classes USING (class_index)
JOIN stored_levels AS a ON a.variable = variable_a AND a.level = cell // stride
JOIN stored_levels AS b ON b.variable = variable_b AND b.level = cell % stride;

-- Each probability once for each variable of its table, with that variable's value.
CREATE OR REPLACE TEMP VIEW cell_values AS
WITH named AS (
    SELECT variable, level, value FROM stored_levels
    UNION ALL
    SELECT target, class_index, class FROM stored_model CROSS JOIN stored_classes
)
SELECT table_id, cell, probability, position, from_end, is_class, named.variable, value
FROM stored_probabilities
JOIN table_axes USING (table_id)
JOIN named ON named.variable = table_axes.variable AND level = cell // stride % size;

-- P(variable = value | parents = parent_values, class), for each table that a factor uses. Where
-- the variable is the target, it is P(class | parents = parent_values).
CREATE OR REPLACE TEMP VIEW probabilities AS
SELECT table_id, child AS variable, max(CASE WHEN from_end = 0 THEN value END) AS value,
       coalesce(list(cell_values.variable ORDER BY position)
                FILTER (from_end > 0 AND NOT is_class), []) AS parents,
       coalesce(list(cell_values.value ORDER BY position)
                FILTER (from_end > 0 AND NOT is_class), []) AS parent_values,
       coalesce(max(CASE WHEN is_class THEN cell_values.value END), max(stored_classes.class))
           AS class,
       probability
FROM cell_values
JOIN stored_tables USING (table_id)
JOIN (SELECT DISTINCT table_id FROM stored_factors) AS used USING (table_id)
LEFT JOIN stored_classes ON class_index = only_class
GROUP BY table_id, child, cell, probability;

CREATE OR REPLACE TEMP VIEW weights AS
SELECT member, factor_id,
       coalesce(list(variable ORDER BY position) FILTER (from_end > 0), []) AS variables,
       weight, strength, spread
FROM stored_factors JOIN stored_tables USING (table_id) JOIN table_axes USING (table_id)
WHERE is_term
GROUP BY member, factor_id, weight, strength, spread;

-- What each factor adds to the log score of a class. A NULL class means every class that the
-- component scores.
CREATE OR REPLACE TEMP VIEW factor_values AS
SELECT member, component, factor_id,
       coalesce(list(variable ORDER BY position) FILTER (NOT is_class), []) AS variables,
       coalesce(list(value ORDER BY position) FILTER (NOT is_class), []) AS "values",
       max(CASE WHEN is_class THEN value END) AS class, log_value
FROM stored_factors JOIN stored_log_values USING (factor_id) JOIN cell_values USING (table_id, cell)
GROUP BY member, component, factor_id, cell, log_value;
