-- Every table has all its cells, and each of its distributions sums to one.
WITH shape AS (
    SELECT table_id, arg_max(size, position) AS outcomes, max(stride * size) AS cells
    FROM table_axes GROUP BY table_id
),
distribution AS (
    SELECT table_id, cell // outcomes AS context, sum(probability) AS total, count(*) AS found
    FROM stored_probabilities JOIN shape USING (table_id) GROUP BY ALL
)
SELECT table_id, min(total) AS least_sum, max(total) AS greatest_sum, sum(found) AS found, cells
FROM shape LEFT JOIN distribution USING (table_id)
GROUP BY ALL
HAVING (max(abs(total - 1)) <= 1e-9 AND sum(found) = cells) IS NOT TRUE
