CREATE OR REPLACE TEMP VIEW stored_{name} AS
FROM read_parquet(coalesce(getvariable('model'), '.') || '/{name}.parquet', hive_partitioning = false);
