-- `cell` folds the class and several attributes into one small integer, so one group-by fills the
-- tables of every pair among them. As a USMALLINT it takes DuckDB's perfect-hash path.
SELECT cell, count(*) AS n
FROM packed
GROUP BY cell
