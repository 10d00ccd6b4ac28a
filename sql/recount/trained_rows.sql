-- Leaves the rows and tokens of the source that the version was trained on, each times its decay.
DELETE FROM {table} WHERE NOT EXISTS (
    FROM trained_partitions AS trained
    WHERE trained.partition = {table}.partition AND (first_rows IS NULL OR place < first_rows)
);

UPDATE {table} SET weight = weight * decay
FROM trained_partitions AS trained
WHERE trained.partition = {table}.partition AND decay <> 1;
