-- Each label once, however often it was delivered. `other` differs where deliveries disagree.
CREATE TABLE labels AS
SELECT identity, min(label) AS label, max(label) AS other, any_value(first_key) AS first_key
FROM label_rows
GROUP BY identity;

DROP TABLE label_rows;
