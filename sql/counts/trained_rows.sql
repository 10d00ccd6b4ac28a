-- The rows and tokens of the source that the version was trained on, each times its decay.
CREATE TEMP VIEW trained_rows AS
SELECT encoded.* REPLACE (weight * decay AS weight)
FROM encoded JOIN trained_partitions USING (partition)
WHERE first_rows IS NULL OR place < first_rows;

CREATE TEMP VIEW trained_tokens AS
SELECT found_tokens.* REPLACE (weight * decay AS weight)
FROM found_tokens JOIN trained_partitions USING (partition)
WHERE first_rows IS NULL OR place < first_rows;
