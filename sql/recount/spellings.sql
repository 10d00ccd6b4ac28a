-- The level of each of the `spellings` of a categorical column, in their order.
SELECT CASE WHEN text IS NULL THEN {null} ELSE {level} END AS level
FROM (SELECT *, {key} AS key FROM (SELECT row, {text} AS text FROM spellings))
LEFT JOIN by_text{position} AS by_text ON by_text.spelling = text
LEFT JOIN by_key{position} AS by_key ON by_key.spelling = key
ORDER BY row
