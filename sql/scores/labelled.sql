-- The scores whose label has arrived.
SELECT number, label, prediction, probabilities
FROM score_rows JOIN labels USING (identity)
ORDER BY number
