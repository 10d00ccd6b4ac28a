-- Every count table holds the same number of rows of each class, and the model agrees.
WITH total AS (
    SELECT scope_id, class_index, sum(n) AS counted, min(n) AS smallest
    FROM flat_counts GROUP BY scope_id, class_index
),
bag_total AS (
    SELECT 0 AS bag, class_index, n AS expected FROM stored_classes
    UNION ALL
    SELECT bag, class_index, counted
    FROM total JOIN scopes USING (scope_id) WHERE bag > 0 AND width = 0
),
wanted AS (SELECT scope_id, class_index, expected FROM scopes JOIN bag_total USING (bag))
SELECT scope_id, class_index, counted, expected
FROM wanted FULL JOIN total USING (scope_id, class_index)
WHERE (abs(counted - expected) <= 1e-11 * expected AND smallest > 0) IS NOT TRUE
UNION ALL
SELECT NULL, NULL, counted, "rows"
FROM stored_model CROSS JOIN (SELECT sum(n) AS counted FROM class_counts) AS every_class
WHERE (abs("rows" - counted) <= 1e-11 * "rows") IS NOT TRUE
