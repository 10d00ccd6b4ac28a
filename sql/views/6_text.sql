-- What a token of a weighted text adds to the log score of a class, again from the token counts,
-- before the sum is divided for the text's length. `length_value` is the part of `log_value` that
-- every token has.
CREATE OR REPLACE TEMP VIEW token_values AS
WITH mean_weight AS MATERIALIZED (
    SELECT variable, unit, is_length, count_from, count_to, ratio_from, ratio_to,
           sum(weight) / members AS weight
    FROM text_weights
    CROSS JOIN (SELECT count(DISTINCT member) AS members FROM stored_components) AS ensemble
    GROUP BY variable, unit, is_length, count_from, count_to, ratio_from, ratio_to, members
),
counted AS (SELECT variable, class, sum(n) AS n FROM stored_tokens GROUP BY variable, class),
class_size AS (
    SELECT variable, unit, class, weight AS length_weight,
           coalesce(counted.n, 0) / unit + 2 AS class_tokens,
           stored_classes.n / unit + 2 AS class_rows
    FROM mean_weight CROSS JOIN stored_classes LEFT JOIN counted USING (variable, class)
    WHERE is_length
),
share AS (
    SELECT variable, unit, class, length_weight,
           class_tokens / sum(class_tokens) OVER (PARTITION BY variable, unit) AS token_share,
           class_rows / sum(class_rows) OVER (PARTITION BY variable, unit) AS row_share
    FROM class_size
),
token_total AS (SELECT variable, token, sum(n) AS total FROM stored_tokens GROUP BY variable, token),
token_ratio AS (
    SELECT variable, unit, token, class, coalesce(n, 0) AS n,
           round(total / unit * 1e6) / 1e6 AS frequency,
           ln((coalesce(n, 0) / unit / token_share + 2) / (total / unit + 2)) AS ratio,
           length_weight * ln(token_share / row_share) AS length_value
    FROM token_total JOIN share USING (variable)
    LEFT JOIN stored_tokens USING (variable, token, class)
)
SELECT variable, token, class, n, ratio, length_value,
       length_value + sign(ratio) * sum(weight * greatest(least(abs(ratio), ratio_to) - ratio_from, 0))
           AS log_value
FROM token_ratio JOIN mean_weight USING (variable, unit)
WHERE frequency >= count_from AND frequency < count_to
GROUP BY variable, token, class, n, ratio, length_value;
