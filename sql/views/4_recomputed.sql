-- Every probability again from the counts: p = (n + strength * base) / (total + strength).

-- Each table's counts, with each bin's `spread` lent to its neighbours, one axis after another.
CREATE OR REPLACE TEMP VIEW table_counts AS
WITH RECURSIVE axes AS MATERIALIZED (FROM table_axes),
layout AS (
    SELECT table_id,
           list_append(list(stride ORDER BY variable) FILTER (NOT is_class),
                       coalesce(any_value(stride) FILTER (is_class), 0)) AS strides
    FROM axes GROUP BY table_id
),
ordered AS MATERIALIZED (
    SELECT table_id, stride, size, bins, spread,
           count(*) OVER (PARTITION BY table_id ORDER BY position) AS axis
    FROM axes JOIN stored_tables USING (table_id)
    WHERE spread > 0 AND bins > 2
),
lending AS (
    SELECT table_id, coalesce(pending, 0) AS pending,
           CAST(list_dot_product(list_append(levels, class_index)::DOUBLE[], strides::DOUBLE[])
                AS BIGINT) AS cell,
           sum(n) AS n
    FROM stored_tables
    JOIN layout USING (table_id)
    JOIN stored_counts USING (scope_id)
    LEFT JOIN (SELECT table_id, max(axis) AS pending FROM ordered GROUP BY ALL) USING (table_id)
    WHERE class_index = coalesce(only_class, class_index)
    GROUP BY ALL
    UNION ALL
    SELECT lending.table_id, pending - 1, cell + step * stride,
           sum(n * CASE WHEN step = 0 THEN 1 ELSE spread END)
    FROM lending
    JOIN ordered ON ordered.table_id = lending.table_id AND axis = pending
    CROSS JOIN (VALUES (-1), (0), (1)) AS steps(step)
    WHERE step = 0
       OR (cell // stride % size < bins AND cell // stride % size + step BETWEEN 0 AND bins - 1)
    GROUP BY ALL
)
SELECT table_id, cell, n FROM lending WHERE pending = 0;

-- Each stored probability beside the one it backs off to, which is uniform if it has no base.
CREATE OR REPLACE TEMP VIEW backed_probabilities AS
WITH shape AS (
    SELECT table_id, arg_max(size, position) AS outcomes,
           coalesce(list(size ORDER BY position)[-2], 1) AS last_given
    FROM table_axes GROUP BY table_id
)
SELECT own.table_id, own.cell, own.cell // outcomes AS context, strength, own.probability,
       CASE WHEN base_id IS NULL THEN 1 / outcomes ELSE base.probability END AS base
FROM stored_probabilities AS own
JOIN (stored_tables JOIN shape USING (table_id)) USING (table_id)
LEFT JOIN stored_probabilities AS base
       ON base.table_id = base_id
      AND base.cell = own.cell // (outcomes * last_given) * outcomes + own.cell % outcomes;

CREATE OR REPLACE TEMP VIEW smoothed_probabilities AS
WITH counted AS MATERIALIZED (FROM table_counts),
totals AS (
    SELECT table_id, cell // size AS context, sum(n) AS total
    FROM counted JOIN (FROM table_axes QUALIFY position = max(position) OVER (PARTITION BY table_id))
        USING (table_id)
    GROUP BY ALL
)
SELECT table_id, cell, coalesce(n, 0) AS n, coalesce(total, 0) AS total, strength, base,
       probability AS stored,
       (coalesce(n, 0) + strength * base) / (coalesce(total, 0) + strength) AS smoothed
FROM backed_probabilities
LEFT JOIN counted USING (table_id, cell)
LEFT JOIN totals USING (table_id, context);

-- In a monotonic column's table, bins that would break the trend are pooled. For a rising class,
-- a bin's probability is then the highest, over all first bins of a run that holds it, of the
-- lowest pooled probability over all last bins.
CREATE OR REPLACE TEMP VIEW recomputed_probabilities AS
WITH smoothed AS MATERIALIZED (FROM smoothed_probabilities),
trends AS (  -- format 1 has no such column
    SELECT variable, bins, trend
    FROM (FROM stored_variables UNION ALL BY NAME SELECT 0 AS trend)
    WHERE trend <> 0
),
bin AS (
    SELECT table_id, cell // 2 AS level, cell % 2 AS class_index, smoothed,
           total + smoothed.strength AS weight, trend * (2 * (cell % 2) - 1) AS direction
    FROM smoothed
    JOIN stored_tables USING (table_id)
    JOIN trends ON given = [variable] AND cell // 2 < bins
),
run AS (
    SELECT table_id, class_index, low.level AS first_bin, high.level AS last_bin, low.direction,
           sum(high.smoothed * high.weight) OVER so_far / sum(high.weight) OVER so_far AS pooled
    FROM bin AS low JOIN bin AS high USING (table_id, class_index)
    WHERE high.level >= low.level
    WINDOW so_far AS (PARTITION BY table_id, class_index, low.level ORDER BY high.level)
),
lowest AS (
    SELECT table_id, last_bin * 2 + class_index AS cell, direction,
           min(direction * pooled)
               OVER (PARTITION BY table_id, class_index, first_bin ORDER BY last_bin DESC) AS signed
    FROM run
),
monotonic AS (
    SELECT table_id, cell, any_value(direction) * max(signed) AS pooled FROM lowest GROUP BY ALL
)
SELECT table_id, cell, n, total, strength, base, stored, coalesce(pooled, smoothed) AS recomputed
FROM smoothed LEFT JOIN monotonic USING (table_id, cell);
