-- Each distinct encoded row once, in an order that the rows' own order cannot change. Bootstrap
-- weights are drawn along it.
SELECT any_value(codes) AS codes, label, count(*) AS copies, sum(weight) AS weight
FROM encoded
GROUP BY hash, label
ORDER BY hash, label
