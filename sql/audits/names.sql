-- The values and classes written in the counts are those that their numbers stand for, and each
-- bin's bounds are the variable's edges.
WITH written AS (
    SELECT DISTINCT unnest(variables) AS variable, unnest(levels) AS level, unnest("values") AS value
    FROM stored_counts
)
SELECT variable, level, written.value AS written, stored_levels.value AS expected
FROM written LEFT JOIN stored_levels USING (variable, level)
WHERE role IS NULL OR written.value IS DISTINCT FROM stored_levels.value
UNION ALL
SELECT NULL, class_index, written.class, stored_classes.class
FROM (SELECT DISTINCT class_index, class FROM stored_counts) AS written
LEFT JOIN stored_classes USING (class_index)
WHERE written.class IS DISTINCT FROM stored_classes.class
UNION ALL
SELECT variable, level, upper::VARCHAR, edges[level + 1]::VARCHAR
FROM stored_levels JOIN stored_variables USING (variable)
WHERE upper IS DISTINCT FROM edges[level + 1]
