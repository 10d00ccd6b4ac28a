-- Every count table holds the same number of rows of each class, and the model agrees.
WITH total AS (
    SELECT bag, scope_id, any_value(variables) AS variables, class_index, sum(n) AS n, min(n) AS least
    FROM stored_counts GROUP BY ALL
),
expected AS (
    SELECT 0 AS bag, class_index, n FROM stored_classes
    UNION ALL
    SELECT bag, class_index, n FROM total WHERE bag > 0 AND len(variables) = 0
),
scope AS (SELECT bag, scope_id, any_value(variables) AS variables FROM total GROUP BY ALL)
SELECT bag, scope.variables, class_index, total.n AS counted, expected.n AS expected
FROM scope JOIN expected USING (bag) FULL JOIN total USING (bag, scope_id, class_index)
WHERE (abs(total.n - expected.n) <= 1e-11 * expected.n AND least > 0) IS NOT TRUE
UNION ALL
SELECT 0, [], NULL, (SELECT sum(n) FROM stored_classes), "rows"
FROM stored_model
WHERE (abs("rows" - (SELECT sum(n) FROM class_counts)) <= 1e-11 * "rows") IS NOT TRUE
