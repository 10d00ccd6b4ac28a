-- Every probability again from the counts: p = (n + strength * base) / (total + strength).

CREATE OR REPLACE TEMP VIEW smoothed_probabilities AS
WITH counted AS MATERIALIZED (SELECT table_id, cell, n FROM table_counts),
totals AS (
    SELECT table_id, cell // outcomes AS context, sum(n) AS total
    FROM counted JOIN table_shapes USING (table_id)
    GROUP BY table_id, cell // outcomes
)
SELECT table_id, cell, coalesce(n, 0) AS n, coalesce(total, 0) AS total, strength, base,
       probability AS stored,
       (coalesce(n, 0) + strength * base) / nullif(coalesce(total, 0) + strength, 0) AS smoothed
FROM backed_probabilities
LEFT JOIN counted USING (table_id, cell)
LEFT JOIN totals USING (table_id, context);

-- In a monotonic column's table, bins that would break the trend are pooled. For a rising class,
-- a bin's probability is then the highest, over all first bins of a run that holds it, of the
-- lowest pooled probability over all last bins.
CREATE OR REPLACE TEMP VIEW recomputed_probabilities AS
WITH unpooled AS MATERIALIZED (SELECT * FROM smoothed_probabilities),
trending AS (
    SELECT table_id, variable, table_axes.bins, trend
    FROM table_axes JOIN stored_variables USING (variable)
    WHERE trend <> 0 AND position = 0 AND from_end = 1
),
first_bins AS (
    SELECT table_id, bins, trend, level AS first_bin
    FROM trending JOIN stored_levels USING (variable)
),
bin AS (
    SELECT table_id, first_bin, cell, cell % 2 AS class_index, smoothed,
           total + strength AS weight, trend * (2 * (cell % 2) - 1) AS direction
    FROM unpooled JOIN first_bins USING (table_id)
    WHERE cell // 2 BETWEEN first_bin AND bins - 1
),
run AS (
    SELECT table_id, class_index, first_bin, cell, direction,
           sum(smoothed * weight) OVER (PARTITION BY table_id, class_index, first_bin ORDER BY cell)
           / sum(weight) OVER (PARTITION BY table_id, class_index, first_bin ORDER BY cell) AS pooled
    FROM bin
),
lowest AS (
    SELECT table_id, cell, direction,
           min(direction * pooled)
               OVER (PARTITION BY table_id, class_index, first_bin ORDER BY cell DESC) AS signed
    FROM run
),
monotonic AS (
    SELECT table_id, cell, direction * max(signed) AS pooled
    FROM lowest GROUP BY table_id, cell, direction
)
SELECT table_id, cell, n, total, strength, base, stored, coalesce(pooled, smoothed) AS recomputed
FROM unpooled LEFT JOIN monotonic USING (table_id, cell);
