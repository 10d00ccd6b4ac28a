-- What goes into each probability table.

CREATE OR REPLACE TEMP VIEW table_shapes AS
SELECT table_id, max(stride * size) AS cells, max(CASE WHEN from_end = 0 THEN size END) AS outcomes,
       max(CASE WHEN from_end = 1 THEN size ELSE 1 END) AS last_given
FROM table_axes GROUP BY table_id;

-- Each stored probability beside the one it backs off to, which is uniform if it has no base.
CREATE OR REPLACE TEMP VIEW backed_probabilities AS
WITH own AS (
    SELECT table_id, cell, probability, strength, outcomes, base_id,
           cell // (outcomes * last_given) * outcomes + cell % outcomes AS base_cell
    FROM stored_probabilities JOIN stored_tables USING (table_id) JOIN table_shapes USING (table_id)
)
SELECT own.table_id, own.cell, own.cell // outcomes AS context, strength, own.probability,
       CASE WHEN base_id IS NULL THEN 1e0 / outcomes ELSE base.probability END AS base
FROM own LEFT JOIN stored_probabilities AS base ON base.table_id = base_id AND base.cell = base_cell;

-- Each probability table's counts, in that table's cells.
CREATE OR REPLACE TEMP VIEW lent_counts_0 AS
WITH attribute AS (
    SELECT table_id, scope_axes.stride AS scope_stride, slots, table_axes.stride
    FROM stored_tables JOIN table_axes USING (table_id) JOIN scope_axes USING (scope_id, variable)
),
class AS (
    SELECT table_id, max(CASE WHEN is_class THEN stride ELSE 0 END) AS class_stride
    FROM table_axes GROUP BY table_id
),
placed AS (
    SELECT table_id, n,
           class_index * class_stride + coalesce(sum(cell // scope_stride % slots * stride), 0)
               AS table_cell
    FROM stored_tables
    JOIN class USING (table_id)
    JOIN flat_counts USING (scope_id)
    LEFT JOIN attribute USING (table_id)
    WHERE class_index = coalesce(only_class, class_index)
    GROUP BY table_id, cell, class_index, class_stride, n
)
SELECT table_id, CAST(table_cell AS BIGINT) AS cell, n FROM placed;
