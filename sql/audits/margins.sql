-- Summed over its other attributes, every table gives each attribute's own table.
WITH cell AS (
    SELECT bag, scope_id, len(levels) AS width, unnest(variables) AS variable,
           unnest(levels) AS level, class_index, n
    FROM stored_counts
),
margin AS MATERIALIZED (
    SELECT bag, scope_id, width, variable, level, class_index, sum(n) AS n FROM cell GROUP BY ALL
),
own AS (FROM margin WHERE width = 1)
SELECT bag, margin.scope_id, variable, level, class_index, margin.n AS margin, own.n AS expected
FROM margin LEFT JOIN own USING (bag, variable, level, class_index)
WHERE (abs(margin.n - own.n) <= 1e-11 * own.n) IS NOT TRUE
UNION ALL
SELECT 0, NULL, variable, level, NULL, summed.n, stored_levels.n
FROM stored_levels
LEFT JOIN (SELECT variable, level, sum(n) AS n FROM own WHERE bag = 0 GROUP BY ALL) AS summed
    USING (variable, level)
WHERE (abs(coalesce(summed.n, 0) - stored_levels.n) <= 1e-11 * stored_levels.n) IS NOT TRUE
