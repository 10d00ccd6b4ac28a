-- Weighted text: the weights, and what each token adds to a score, again from the token counts.

-- The text columns of each member. The second branch supplies what format 1 does not have.
CREATE OR REPLACE TEMP VIEW member_texts AS
SELECT member, unnest(texts, max_depth := 2)
FROM (FROM stored_components UNION ALL BY NAME
      SELECT NULL::STRUCT(variable VARCHAR, unit DOUBLE, weights DOUBLE[])[] AS texts WHERE false);

-- A weight applies to the part of a ratio's size between `ratio_from` and `ratio_to`, for tokens
-- with a count, in units, from `count_from` to below `count_to`. The last is for the text's length.
CREATE OR REPLACE TEMP VIEW text_weights AS
SELECT member, variable, unit, term, term = 15 AS is_length,
       CASE WHEN term < 15 THEN [0, 4, 16, 64, 256][term % 5 + 1] END AS count_from,
       CASE WHEN term < 15 THEN [4, 16, 64, 256, 'inf'::DOUBLE][term % 5 + 1] END AS count_to,
       [0::DOUBLE, 0.5, 1.5][term // 5 + 1] AS ratio_from,
       [0.5, 1.5, 'inf'::DOUBLE][term // 5 + 1] AS ratio_to,
       weights[term + 1] AS weight
FROM member_texts CROSS JOIN range(16) AS terms(term);

-- What a token adds to the log score of a class, before the sum is divided for the text's length.
-- `length_value` is the part of `log_value` that every token has.
CREATE OR REPLACE TEMP VIEW token_values AS
WITH weight AS MATERIALIZED (
    SELECT variable, unit, is_length, count_from, count_to, ratio_from, ratio_to,
           sum(weight) / (SELECT count(DISTINCT member) FROM stored_components) AS weight
    FROM text_weights GROUP BY ALL
),
share AS (
    SELECT variable, unit, class, weight AS length_weight,
           coalesce(counted.n, 0) / unit + 2 AS class_tokens, classes.n / unit + 2 AS class_rows,
           class_tokens / sum(class_tokens) OVER (PARTITION BY variable, unit) AS token_share,
           class_rows / sum(class_rows) OVER (PARTITION BY variable, unit) AS row_share
    FROM (FROM weight WHERE is_length) CROSS JOIN stored_classes AS classes
    LEFT JOIN (SELECT variable, class, sum(n) AS n FROM stored_tokens GROUP BY ALL) AS counted
        USING (variable, class)
),
total AS (SELECT variable, token, sum(n) AS total FROM stored_tokens GROUP BY ALL),
ratio AS (
    SELECT variable, unit, token, class, coalesce(cell.n, 0) AS n,
           round(total / unit, 6) AS frequency,
           ln((coalesce(cell.n, 0) / unit / token_share + 2) / (total / unit + 2)) AS ratio,
           length_weight * ln(token_share / row_share) AS length_value
    FROM total JOIN share USING (variable)
    LEFT JOIN stored_tokens AS cell USING (variable, token, class)
)
SELECT variable, token, class, n, ratio, length_value,
       length_value + sign(ratio) * sum(weight * greatest(least(abs(ratio), ratio_to) - ratio_from, 0))
           AS log_value
FROM ratio JOIN weight USING (variable, unit)
WHERE frequency >= count_from AND frequency < count_to
GROUP BY variable, token, class, n, ratio, length_value;
