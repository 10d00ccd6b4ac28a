-- The values and classes written in the counts are those that their numbers stand for, and each
-- bin's bounds are the variable's edges.
SELECT variable, level, written_values.value AS written, stored_levels.value AS expected
FROM written_values LEFT JOIN stored_levels USING (variable, level)
WHERE role IS NULL OR written_values.value IS DISTINCT FROM stored_levels.value
UNION ALL
SELECT NULL, class_index, written_classes.class AS written, stored_classes.class AS expected
FROM written_classes LEFT JOIN stored_classes USING (class_index)
WHERE written_classes.class IS DISTINCT FROM stored_classes.class
UNION ALL
SELECT variable, level, CAST(upper AS TEXT), CAST(edge AS TEXT)
FROM stored_levels LEFT JOIN bin_edges USING (variable, level)
WHERE upper IS DISTINCT FROM edge
