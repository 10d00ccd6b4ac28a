-- Working tables for `tan monitor`. `identity` is a hash of the columns to join by, and `number`
-- tells one partition's scores by one version from the rest.
CREATE TABLE label_rows (identity UBIGINT, label TEXT, first_key TEXT);
CREATE TABLE score_rows (number INTEGER, identity UBIGINT, prediction TEXT, probabilities DOUBLE[]);
