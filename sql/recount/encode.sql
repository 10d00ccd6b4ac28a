-- One batch of the source as levels. `place` numbers a partition's counted rows in their order.
CREATE OR REPLACE TEMP TABLE piece AS
SELECT {partition} AS partition, {rows_so_far} + row_number() OVER (ORDER BY row) - 1 AS place, *
FROM (
    SELECT row, {attributes} {label} AS class_index, {weight} AS weight
    FROM (SELECT * {amounts} FROM batch)
    {joins}
)
WHERE class_index IS NOT NULL AND weight > 0;

INSERT INTO encoded SELECT * EXCLUDE (row) FROM piece;
