-- The parameters of Gaussian terms, again from the counts. Counts are in units of one row.

-- Each attribute of each term, with the scope of its own table in the bag that the member counted.
CREATE OR REPLACE TEMP VIEW gaussian_axes AS
WITH axis AS (SELECT DISTINCT member, term, axis, variable FROM gaussian_scores),
own_table AS (
    SELECT bag, scope_id, variable FROM scopes JOIN scope_axes USING (scope_id) WHERE width = 1
),
bagged AS (
    SELECT member, term, axis, variable, CASE WHEN bags > 0 THEN member + 1 ELSE 0 END AS bag
    FROM axis CROSS JOIN (SELECT max(bag) AS bags FROM scopes) AS ensemble
)
SELECT member, term, axis, variable, bag, scope_id, unit, width, matrices
FROM bagged JOIN own_table USING (bag, variable) JOIN gaussian_terms USING (member, term);

-- A bin's score is about the normal quantile of its middle rank, less the mean of that.
CREATE OR REPLACE TEMP VIEW recomputed_gaussian_scores AS
WITH counted AS (
    SELECT member, term, axis, cell AS level, sum(n / unit) AS n
    FROM gaussian_axes JOIN flat_counts USING (scope_id)
    GROUP BY member, term, axis, cell
),
bin AS (
    SELECT member, term, axis, level, coalesce(n, 0) AS n
    FROM gaussian_scores
    JOIN (SELECT variable, bins FROM stored_variables) AS binned USING (variable)
    LEFT JOIN counted USING (member, term, axis, level)
    WHERE level < bins
),
ranked AS (
    SELECT member, term, axis, level, n,
           (sum(n) OVER (PARTITION BY member, term, axis ORDER BY level) - n / 2 + 0.5)
           / (sum(n) OVER (PARTITION BY member, term, axis) + 1) AS middle
    FROM bin
),
placed AS (
    SELECT member, term, axis, level, n,
           4.91 * (exp(0.14 * ln(greatest(middle, 1e-300)))
                   - exp(0.14 * ln(greatest(1 - middle, 1e-300)))) AS normal
    FROM ranked
)
SELECT member, term, axis, level,
       normal - sum(n * normal) OVER (PARTITION BY member, term, axis)
                / nullif(sum(n) OVER (PARTITION BY member, term, axis), 0) AS score
FROM placed;

-- For each class and attribute: the class's rows, and the mean and sum of squares of the scores.
CREATE OR REPLACE TEMP VIEW gaussian_moments AS
WITH summed AS (
    SELECT member, term, axis, class_index, sum(n / unit) AS n, sum(n / unit * score) AS total,
           sum(n / unit * score * score) AS squares
    FROM (SELECT member, term, axis, unit, class_index, cell AS level, n
          FROM gaussian_axes JOIN flat_counts USING (scope_id)) AS counted
    JOIN gaussian_scores USING (member, term, axis, level)
    GROUP BY member, term, axis, class_index
),
wanted AS (
    SELECT member, term, axis, width, matrices, class_index
    FROM gaussian_axes CROSS JOIN stored_classes
)
SELECT member, term, axis, width, matrices, class_index, coalesce(n, 0) AS class_rows,
       coalesce(total / (n + 1), 0) AS mean, coalesce(squares, 0) AS squares
FROM wanted LEFT JOIN summed USING (member, term, axis, class_index);

-- A class's covariance leans on the pooled one by `width` rows, and that one on its diagonal.
-- Then each variance is widened by a share of what the variance of all scores lacks from 1.
CREATE OR REPLACE TEMP VIEW gaussian_covariances AS
WITH moment AS MATERIALIZED (SELECT * FROM gaussian_moments),
pair_table AS (
    SELECT one.member, one.term, one.unit, one.axis AS a, other.axis AS b, scopes.scope_id,
           outer_axis.stride
    FROM scopes
    JOIN scope_axes AS outer_axis ON outer_axis.scope_id = scopes.scope_id
    JOIN scope_axes AS inner_axis ON inner_axis.scope_id = scopes.scope_id
    JOIN gaussian_axes AS one ON one.bag = scopes.bag AND one.variable = outer_axis.variable
    JOIN gaussian_axes AS other
      ON other.member = one.member AND other.term = one.term AND other.variable = inner_axis.variable
    WHERE scopes.width = 2 AND outer_axis.position = 0 AND inner_axis.position = 1
),
pair_cell AS (
    SELECT member, term, a, b, class_index, cell // stride AS level_a, cell % stride AS level_b,
           n / unit AS n
    FROM pair_table JOIN flat_counts USING (scope_id)
),
crossed AS MATERIALIZED (
    SELECT member, term, a, b, class_index, sum(n * score_a * score_b) AS products
    FROM pair_cell
    JOIN (SELECT member, term, axis AS a, level AS level_a, score AS score_a FROM gaussian_scores)
        AS of_a USING (member, term, a, level_a)
    JOIN (SELECT member, term, axis AS b, level AS level_b, score AS score_b FROM gaussian_scores)
        AS of_b USING (member, term, b, level_b)
    GROUP BY member, term, a, b, class_index
),
every_product AS (
    SELECT member, term, a, b, class_index, products FROM crossed
    UNION ALL
    SELECT member, term, b AS a, a AS b, class_index, products FROM crossed
    UNION ALL
    SELECT member, term, axis AS a, axis AS b, class_index, squares AS products FROM moment
),
scattered AS (
    SELECT member, term, class_index, a, b, width, matrices, class_rows,
           coalesce(products, 0) AS raw_products,
           coalesce(products, 0) - (class_rows + 2) * mean_a * mean_b AS scatter
    FROM (SELECT member, term, class_index, width, matrices, class_rows, axis AS a, mean AS mean_a
          FROM moment) AS of_a
    JOIN (SELECT member, term, class_index, axis AS b, mean AS mean_b FROM moment) AS of_b
        USING (member, term, class_index)
    LEFT JOIN every_product USING (member, term, class_index, a, b)
),
together AS (
    SELECT member, term, class_index, a, b, width, matrices, class_rows, scatter,
           sum(scatter) OVER (PARTITION BY member, term, a, b) AS all_scatter,
           sum(raw_products) OVER (PARTITION BY member, term, a, b) AS all_products,
           sum(class_rows) OVER (PARTITION BY member, term, a, b) AS all_rows
    FROM scattered
),
shared AS (
    SELECT member, term, class_index, a, b, width, matrices, class_rows, scatter,
           (all_scatter + CASE WHEN a = b THEN width * all_scatter / all_rows ELSE 0 END)
           / (all_rows + width) AS pooled,
           CASE WHEN a = b THEN 0.05 * greatest(1 - all_products / all_rows, 0.1) ELSE 0 END AS added
    FROM together
)
SELECT member, term, class_index, a, b,
       CASE WHEN matrices = 1 THEN pooled
            ELSE (scatter + width * pooled) / (class_rows + width) END + added AS covariance
FROM shared WHERE class_index < matrices;
