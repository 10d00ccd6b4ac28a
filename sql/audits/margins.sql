-- Summed over its other attributes, every table gives each attribute's own table.
WITH summed AS (
    SELECT scope_id, position, level, class_index, sum(n) AS n
    FROM count_levels GROUP BY scope_id, position, level, class_index
),
margin AS MATERIALIZED (
    SELECT bag, scope_id, width, variable, level, class_index, n
    FROM summed JOIN scopes USING (scope_id) JOIN scope_axes USING (scope_id, position)
),
own AS (SELECT bag, variable, level, class_index, n AS expected FROM margin WHERE width = 1),
level_total AS (
    SELECT variable, level, sum(expected) AS total FROM own WHERE bag = 0 GROUP BY variable, level
)
SELECT bag, scope_id, variable, level, class_index, n AS margin, expected
FROM margin LEFT JOIN own USING (bag, variable, level, class_index)
WHERE (abs(n - expected) <= 1e-11 * expected) IS NOT TRUE
UNION ALL
SELECT 0, NULL, variable, level, NULL, total, n
FROM stored_levels LEFT JOIN level_total USING (variable, level)
WHERE (abs(coalesce(total, 0) - n) <= 1e-11 * n) IS NOT TRUE
