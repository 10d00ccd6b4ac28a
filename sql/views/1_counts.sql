-- The raw counts. A cell with no row has a count of zero.

-- Each count once for each of its attributes, with that attribute's level.
CREATE OR REPLACE TEMP VIEW count_levels AS
SELECT scope_id, cell, class_index, n, position, variable, cell // stride % slots AS level
FROM flat_counts JOIN scope_axes USING (scope_id);

CREATE OR REPLACE TEMP VIEW class_counts AS
SELECT class, flat_counts.n
FROM flat_counts JOIN scopes USING (scope_id) JOIN stored_classes USING (class_index)
WHERE bag = 0 AND width = 0;

CREATE OR REPLACE TEMP VIEW pair_scopes AS
SELECT scope_id, a.variable AS variable_a, b.variable AS variable_b, a.stride
FROM scopes JOIN scope_axes AS a USING (scope_id) JOIN scope_axes AS b USING (scope_id)
WHERE bag = 0 AND width = 2 AND a.position = 0 AND b.position = 1;
