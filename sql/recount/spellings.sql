-- The level of each distinct value that a categorical column has in the batch.
LEFT JOIN (
    SELECT raw, {level} AS level
    FROM (
        SELECT *, {key} AS key
        FROM (SELECT raw, {text} AS text FROM (SELECT DISTINCT {column} AS raw FROM batch))
    )
    LEFT JOIN by_text{position} AS by_text ON by_text.spelling = text
    LEFT JOIN by_key{position} AS by_key ON by_key.spelling = key
    WHERE text IS NOT NULL
) AS levels{position} ON levels{position}.raw = {column}
