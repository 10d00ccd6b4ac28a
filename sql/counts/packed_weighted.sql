-- packed.sql for rows that carry a weight.
SELECT cell, sum(weight) AS n
FROM packed
GROUP BY cell
