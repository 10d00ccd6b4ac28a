-- Every count table, for a database that has only `flat_counts`.
CREATE OR REPLACE TEMP VIEW counts AS
WITH placed AS (
    SELECT scope_id, cell, class_index, n, position, variable, cell // stride % slots AS level
    FROM flat_counts JOIN scopes USING (scope_id) LEFT JOIN scope_axes USING (scope_id)
    WHERE bag = 0
)
SELECT coalesce(list(variable ORDER BY position) FILTER (position >= 0), []) AS variables,
       coalesce(list(value ORDER BY position) FILTER (position >= 0), []) AS "values",
       class, placed.n
FROM placed LEFT JOIN stored_levels USING (variable, level) JOIN stored_classes USING (class_index)
GROUP BY scope_id, cell, class, placed.n;
