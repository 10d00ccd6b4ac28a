-- Every Gaussian mean, slope and variance, and each arc's CMI, follows from the moments.
WITH smoothing AS (
    SELECT CASE WHEN estimator = 'laplace' THEN alpha ELSE 1 END AS added,
           CASE WHEN estimator = 'laplace' THEN 0 ELSE 1 END AS pooled_rows
    FROM stored_model
),
class_sums AS (
    SELECT variable, class_index, n, centre, low, high, coalesce(total / nullif(n, 0), 0) AS shift,
           greatest(squares - coalesce(total * total / nullif(n, 0), 0), 0) AS scatter,
           max(centre) OVER (PARTITION BY variable) - centre AS to_origin
    FROM stored_moments WHERE given IS NULL
),
column_mean AS (
    SELECT variable, sum(n * (shift - to_origin)) / nullif(sum(n), 0) AS middle
    FROM class_sums GROUP BY variable
),
column_variance AS (
    SELECT variable, middle, sum(scatter) / nullif(sum(n), 0) AS inside,
           sum(scatter + n * power(shift - to_origin - middle, 2)) / nullif(sum(n), 0) AS overall
    FROM class_sums JOIN column_mean USING (variable) GROUP BY variable, middle
),
column_floor AS (
    SELECT variable, middle, inside, overall, added, pooled_rows,
           1e-9 * CASE WHEN pooled_rows = 0 THEN max(overall) OVER () ELSE overall END AS lowest
    FROM column_variance CROSS JOIN smoothing
),
alone AS MATERIALIZED (
    SELECT variable, class_index, centre, low, high, added, lowest, overall, to_origin,
           CASE WHEN n > 0 THEN shift ELSE to_origin + middle END AS base_mean,
           lowest + CASE WHEN n > 0 THEN (scatter + pooled_rows * inside) / (n + pooled_rows)
                         ELSE overall END AS base_variance
    FROM class_sums JOIN column_floor USING (variable)
),
arc AS (SELECT DISTINCT variable, given FROM stored_normals WHERE given IS NOT NULL),
either_way AS (
    SELECT variable, given, 1 AS is_arc FROM arc UNION ALL SELECT given, variable, 0 FROM arc
),
-- From here on level -1 stands for no level, and a column given itself for one given nothing.
cell AS MATERIALIZED (
    SELECT variable, given, coalesce(level, -1) AS level, class_index, n, total, products, added,
           lowest, to_origin, base_variance, coalesce(total / nullif(n, 0), 0) AS own_mean,
           greatest(squares - coalesce(total * total / nullif(n, 0), 0), 0) AS scatter
    FROM stored_moments JOIN either_way USING (variable, given)
    JOIN alone USING (variable, class_index)
),
at_level AS (
    SELECT variable, given, level, class_index, n, total, added, own_mean, scatter,
           to_origin + sum(total - n * to_origin) OVER (PARTITION BY variable, given, level)
               / nullif(sum(n) OVER (PARTITION BY variable, given, level), 0) AS level_mean
    FROM cell WHERE level >= 0
),
paired AS (
    SELECT child.variable, child.given, child.class_index, child.n, child.own_mean, child.scatter,
           parent.own_mean AS parent_mean, parent.scatter AS parent_scatter,
           parent.lowest AS parent_floor, parent.added * parent.base_variance AS added_scatter,
           child.products - child.total * parent.own_mean AS together
    FROM cell AS child
    JOIN cell AS parent ON parent.variable = child.given AND parent.given = child.variable
                       AND parent.class_index = child.class_index
),
sloped AS (
    SELECT variable, given, class_index, n, own_mean, scatter, parent_mean, parent_scatter, together,
           (together + added_scatter * sum(together) OVER (PARTITION BY variable, given)
               / greatest(sum(parent_scatter) OVER (PARTITION BY variable, given), parent_floor))
               / greatest(parent_scatter + added_scatter, parent_floor) AS own_slope
    FROM paired
),
fitted AS (
    -- The mean is NULL where no row tells.
    SELECT variable, given, level, class_index, n, greatest(n - 1, 0) AS spare,
           (total + added * level_mean) / (n + added) AS fitted_mean, 0 AS own_slope,
           scatter + coalesce(n * added / (n + added) * power(own_mean - level_mean, 2), 0) AS rest
    FROM at_level
    UNION ALL
    SELECT variable, given, -1, class_index, n, greatest(n - 2, 0),
           CASE WHEN n > 0 THEN own_mean - own_slope * parent_mean END, own_slope,
           greatest(scatter - own_slope * (2 * together - own_slope * parent_scatter), 0)
    FROM sloped
),
whole_arc AS (
    SELECT variable, given, sum(rest) AS all_rest, sum(spare) AS all_spare
    FROM fitted GROUP BY variable, given
),
given_parent AS MATERIALIZED (
    SELECT variable, given, level, class_index, n, is_arc, base_variance,
           coalesce(fitted_mean, base_mean) AS recomputed_mean,
           CASE WHEN fitted_mean IS NULL THEN 0 ELSE own_slope END AS recomputed_slope,
           CASE WHEN fitted_mean IS NULL THEN base_variance
                ELSE (rest + added * all_rest / (all_spare + added)) / (n + added)
                     + overall * power(added / (all_spare + added), 2) + lowest
           END AS recomputed_variance
    FROM fitted JOIN whole_arc USING (variable, given) JOIN either_way USING (variable, given)
    JOIN alone USING (variable, class_index)
),
gain AS (
    -- Between two Gaussian columns, the CMI is the mean of both directions.
    SELECT CASE WHEN is_arc = 1 THEN variable ELSE given END AS child,
           n * ln(base_variance / recomputed_variance) / CASE WHEN level < 0 THEN 4 ELSE 2 END AS nats
    FROM given_parent
),
information AS (
    SELECT child AS variable, greatest(sum(nats) / max(all_rows), 0) AS recomputed_cmi
    FROM gain CROSS JOIN (SELECT sum(n) AS all_rows FROM stored_classes) AS everything
    GROUP BY child
),
again AS (
    SELECT variable, given, level, class_index, recomputed_mean, recomputed_slope, recomputed_variance
    FROM given_parent WHERE is_arc = 1
    UNION ALL
    SELECT variable, variable, -1, class_index, base_mean, 0, base_variance
    FROM alone WHERE variable IN (SELECT variable FROM stored_normals)
),
parent_spread AS (
    SELECT variable AS given, class_index, base_variance AS parent_variance FROM alone
),
kept AS (
    SELECT variable, coalesce(given, variable) AS given, coalesce(level, -1) AS level, class_index,
           mean, slope, variance, cmi, centre, low, high
    FROM stored_normals
),
compared AS (
    SELECT variable, given, level, class_index, mean, recomputed_mean, slope, recomputed_slope,
           variance, recomputed_variance, cmi, recomputed_cmi, parent_variance, base_variance,
           kept.centre = alone.centre AND kept.low = alone.low AND kept.high = alone.high AS reads_alike
    FROM kept LEFT JOIN again USING (variable, given, level, class_index)
    LEFT JOIN alone USING (variable, class_index) LEFT JOIN information USING (variable)
    LEFT JOIN parent_spread USING (given, class_index)
)
SELECT variable, given, level, class_index, mean, recomputed_mean, slope, recomputed_slope,
       variance, recomputed_variance, cmi, recomputed_cmi
FROM compared
WHERE (reads_alike
       AND (given = variable OR abs(cmi - recomputed_cmi) <= 1e-6)
       AND abs(mean - recomputed_mean) <= 1e-9 * (sqrt(base_variance) + abs(recomputed_mean))
       AND abs(slope - recomputed_slope)
           <= 1e-9 * (coalesce(sqrt(base_variance / parent_variance), 0) + abs(recomputed_slope))
       AND abs(variance - recomputed_variance)
           <= 1e-9 * recomputed_variance + 1e-12 * base_variance) IS NOT TRUE
UNION ALL
SELECT variable, given, level, class_index, NULL, recomputed_mean, NULL, recomputed_slope,
       NULL, recomputed_variance, NULL, NULL
FROM again LEFT JOIN kept USING (variable, given, level, class_index)
WHERE variance IS NULL
