-- The stored scores of a partition that the recomputed ones do not bear out.
CREATE TEMP TABLE fresh AS SELECT * REPLACE ({identity} AS identity) FROM fresh_rows;

CREATE TEMP TABLE compared AS
FROM (SELECT * REPLACE ({identity} AS identity) FROM stored_rows)
WHERE NOT {only_selected} OR identity IN (SELECT identity FROM fresh);

CREATE TEMP TABLE differing AS
SELECT unmatched.*, CASE WHEN fresh.identity IS NOT NULL THEN fresh END AS fresh
FROM (
    SELECT stored.* FROM compared AS stored ANTI JOIN fresh
        ON stored.identity = fresh.identity AND stored.model_version = fresh.model_version
       AND {agree}
) AS unmatched
LEFT JOIN (SELECT DISTINCT ON (identity) * FROM fresh) AS fresh USING (identity);
