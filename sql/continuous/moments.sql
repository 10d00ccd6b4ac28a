-- The moments agree with each other and with the counts: those at a column's levels add up to
-- those of all rows, a pair has the same rows and products both ways, and no class gains rows.
WITH overall AS (
    SELECT variable, class_index, n AS all_n, total AS all_total, squares AS all_squares,
           abs(squares) + n * power(1e-12 * centre, 2) AS size
    FROM stored_moments WHERE given IS NULL
),
by_level AS (
    SELECT variable, given, class_index, sum(n) AS n, sum(total) AS total, sum(squares) AS squares
    FROM stored_moments WHERE level IS NOT NULL GROUP BY variable, given, class_index
),
pair AS (
    SELECT variable, given, class_index, n, products, all_n, size
    FROM stored_moments JOIN overall USING (variable, class_index)
    WHERE given IS NOT NULL AND level IS NULL
)
SELECT variable, given, class_index, 'the levels do not add up' AS fault
FROM by_level LEFT JOIN overall USING (variable, class_index)
WHERE (abs(n - all_n) <= 1e-9 * all_n AND abs(total - all_total) <= 1e-9 * sqrt(size * all_n)
       AND abs(squares - all_squares) <= 1e-9 * size) IS NOT TRUE
UNION ALL
SELECT a.variable, a.given, a.class_index, 'the pair differs from its mirror'
FROM pair AS a
LEFT JOIN pair AS b ON b.variable = a.given AND b.given = a.variable AND b.class_index = a.class_index
WHERE (abs(a.n - b.n) <= 1e-9 * a.all_n
       AND abs(a.products - b.products) <= 1e-9 * sqrt(a.size) * sqrt(b.size)) IS NOT TRUE
UNION ALL
SELECT variable, NULL, class_index, 'more rows than the class has'
FROM overall LEFT JOIN stored_classes USING (class_index)
WHERE (all_n >= 0 AND all_n <= n * (1 + 1e-9)) IS NOT TRUE
