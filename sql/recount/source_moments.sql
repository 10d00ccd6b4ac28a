-- The stored moments equal a recount of the source.
WITH sized AS (
    SELECT variable, class_index, n AS all_n, abs(squares) + n * power(1e-12 * centre, 2) AS size
    FROM stored_moments WHERE given IS NULL
)
SELECT stored.variable, stored.given, stored.level, stored.class_index,
       stored.n, again.n AS recounted_n, stored.total, again.total AS recounted_total,
       stored.squares, again.squares AS recounted_squares,
       stored.products, again.products AS recounted_products
FROM stored_moments AS stored
LEFT JOIN recounted_moments AS again
       ON again.variable = stored.variable AND again.class_index = stored.class_index
      AND again.given IS NOT DISTINCT FROM stored.given AND again.level IS NOT DISTINCT FROM stored.level
LEFT JOIN sized AS own ON own.variable = stored.variable AND own.class_index = stored.class_index
LEFT JOIN sized AS other ON other.variable = stored.given AND other.class_index = stored.class_index
WHERE (abs(stored.n - again.n) <= 1e-9 * own.all_n
       AND abs(stored.total - again.total) <= 1e-9 * sqrt(own.size * own.all_n)
       AND abs(stored.squares - again.squares) <= 1e-9 * own.size
       AND abs(stored.products - again.products) <= 1e-9 * sqrt(own.size) * sqrt(coalesce(other.size, 0))
      ) IS NOT TRUE
ORDER BY stored.given NULLS FIRST, stored.variable
