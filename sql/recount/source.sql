-- The stored counts equal a recount of the source.
WITH either AS (
    SELECT scope_id, cell, class_index, n AS stored_n, 0 AS recounted_n
    FROM flat_counts JOIN scopes USING (scope_id) WHERE bag = 0
    UNION ALL
    SELECT scope_id, CAST(cell AS BIGINT), class_index, 0, n FROM recounted_counts
),
compared AS (
    SELECT scope_id, cell, class_index, sum(stored_n) AS stored, sum(recounted_n) AS recounted
    FROM either GROUP BY scope_id, cell, class_index
),
differing AS (
    -- Whole numbers add up exactly. Millions of fractions do not, and the order of the rows matters.
    SELECT * FROM compared
    WHERE (abs(stored - recounted) <= CASE WHEN stored = floor(stored) THEN 1e-11 ELSE 1e-9 END * stored)
          IS NOT TRUE
),
placed AS (
    SELECT scope_id, cell, class_index, stored, recounted, position, variable,
           cell // stride % slots AS level
    FROM differing LEFT JOIN scope_axes USING (scope_id)
),
named AS (
    SELECT scope_id, cell, class_index, stored, recounted, position, variable,
           CASE WHEN role IS NULL THEN '(no level)' ELSE value END AS value,
           coalesce(class, '(no class)') AS class
    FROM placed
    LEFT JOIN stored_levels USING (variable, level)
    LEFT JOIN stored_classes USING (class_index)
)
SELECT scope_id, coalesce(list(variable ORDER BY position) FILTER (position >= 0), []) AS variables,
       coalesce(list(value ORDER BY position) FILTER (position >= 0), []) AS "values",
       class, stored, recounted
FROM named
GROUP BY scope_id, cell, class_index, class, stored, recounted
ORDER BY count(position), scope_id, cell, class_index
