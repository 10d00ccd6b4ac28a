-- Every table has all its cells, and each of its distributions sums to one.
WITH distribution AS (
    SELECT table_id, sum(probability) AS total, count(*) AS outcomes_found
    FROM stored_probabilities JOIN table_shapes USING (table_id)
    GROUP BY table_id, cell // outcomes
)
SELECT table_id, min(total) AS least_sum, max(total) AS greatest_sum,
       sum(outcomes_found) AS found, cells
FROM table_shapes LEFT JOIN distribution USING (table_id)
GROUP BY table_id, cells
HAVING (max(abs(total - 1)) <= 1e-9 AND sum(outcomes_found) = cells) IS NOT TRUE
