-- The scores, means and covariances of every Gaussian term follow from the counts.
WITH half AS (  -- a root R is stored for each covariance C, and R C R' must be the identity
    SELECT member, term, class_index, outer_a, b, sum(root * covariance) AS product
    FROM gaussian_covariances
    JOIN (SELECT member, term, class_index, a AS outer_a, b AS a, root FROM gaussian_roots) AS on_left
        USING (member, term, class_index, a)
    GROUP BY member, term, class_index, outer_a, b
),
whole AS (
    SELECT member, term, class_index, outer_a AS a, outer_b AS b, sum(product * root) AS product
    FROM half
    JOIN (SELECT member, term, class_index, a AS outer_b, b, root FROM gaussian_roots) AS on_right
        USING (member, term, class_index, b)
    GROUP BY member, term, class_index, outer_a, outer_b
),
compared AS (
    SELECT 'score' AS parameter_name, member, term, axis AS a, level AS b,
           gaussian_scores.score AS found, coalesce(again.score, 0) AS expected
    FROM gaussian_scores
    LEFT JOIN recomputed_gaussian_scores AS again USING (member, term, axis, level)
    UNION ALL
    SELECT 'mean' AS parameter_name, member, term, axis AS a, class_index AS b,
           gaussian_means.mean AS found, gaussian_moments.mean AS expected
    FROM gaussian_moments LEFT JOIN gaussian_means USING (member, term, class_index, axis)
    UNION ALL
    -- Only one such R is lower triangular with a positive diagonal.
    SELECT 'root' AS parameter_name, member, term, a, b,
           CASE WHEN b < a OR (b = a AND root > 0) OR (b > a AND root = 0) THEN product END AS found,
           CASE WHEN a = b THEN 1 ELSE 0 END AS expected
    FROM gaussian_roots LEFT JOIN whole USING (member, term, class_index, a, b)
)
SELECT * FROM compared WHERE (abs(found - expected) <= 1e-7) IS NOT TRUE
