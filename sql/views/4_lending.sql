-- The counts after each bin has lent its `spread` to its neighbours along one more binned axis of
-- its table. This view is repeated for as many such axes as any table has.
CREATE OR REPLACE TEMP VIEW {name} AS
WITH binned AS (
    SELECT table_id, stride, size, bins, spread,
           row_number() OVER (PARTITION BY table_id ORDER BY position) AS axis
    FROM table_axes JOIN stored_tables USING (table_id)
    WHERE spread > 0 AND bins > 2
),
loan AS (
    SELECT table_id, stride, size, bins, step, CASE WHEN step = 0 THEN 1 ELSE spread END AS share
    FROM binned CROSS JOIN (SELECT -1 AS step UNION ALL SELECT 0 UNION ALL SELECT 1) AS steps
    WHERE axis = {axis}
),
lent AS (
    SELECT table_id, cell + coalesce(step * stride, 0) AS cell, n * coalesce(share, 1) AS n
    FROM {previous} LEFT JOIN loan USING (table_id)
    WHERE coalesce(step, 0) = 0
       OR (cell // stride % size < bins AND cell // stride % size + step BETWEEN 0 AND bins - 1)
)
SELECT table_id, cell, sum(n) AS n FROM lent GROUP BY table_id, cell;
