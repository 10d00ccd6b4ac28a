-- The files' lists, laid out as rows. Only this step needs DuckDB: the
-- views and checks are plain SQL over these and the files' other columns.

-- A scope is one count table: some attributes and the class, counted in one bag of rows.
CREATE OR REPLACE TEMP VIEW scopes AS
SELECT bag, scope_id, variables, len(variables) AS width
FROM (SELECT DISTINCT bag, scope_id, variables FROM stored_counts);

-- A scope's cells are numbered in row-major order. Each attribute has a slot for each of its
-- levels, and one more in which a recount puts the values that have no level.
CREATE OR REPLACE TEMP VIEW scope_axes AS
WITH axis AS (
    SELECT scope_id, unnest(variables) AS variable, unnest(range(width)) AS position FROM scopes
)
SELECT scope_id, position, variable, size + 1 AS slots,
       CAST(product(slots) OVER (PARTITION BY scope_id ORDER BY position DESC) / slots AS BIGINT)
           AS stride
FROM axis JOIN stored_variables USING (variable);

CREATE OR REPLACE TEMP VIEW flat_counts AS
WITH layout AS (
    SELECT scope_id, list(stride::DOUBLE ORDER BY position) AS strides
    FROM scope_axes GROUP BY scope_id
)
SELECT scope_id, coalesce(list_dot_product(levels::DOUBLE[], strides), 0)::BIGINT AS cell,
       class_index, n
FROM stored_counts LEFT JOIN layout USING (scope_id);

-- The names that the counts file writes beside its numbers.
CREATE OR REPLACE TEMP VIEW written_values AS
SELECT DISTINCT unnest(variables) AS variable, unnest(levels) AS level, unnest("values") AS value
FROM stored_counts;

CREATE OR REPLACE TEMP VIEW written_classes AS SELECT DISTINCT class_index, class FROM stored_counts;

CREATE OR REPLACE TEMP VIEW bin_edges AS
SELECT variable, unnest(range(len(edges))) AS level, unnest(edges) AS edge FROM stored_variables;

-- A probability table's cells are numbered in row-major order over its given variables and then
-- its child, whose `from_end` is 0.
CREATE OR REPLACE TEMP VIEW table_axes AS
WITH axis AS (
    SELECT table_id, unnest(list_append(given, child)) AS variable,
           unnest(range(len(given) + 1)) AS position, len(given) AS last_position
    FROM stored_tables
),
node AS (
    SELECT variable, size, bins, false AS is_class FROM stored_variables
    UNION ALL
    SELECT any_value(target), count(*), 0, true FROM stored_model, stored_classes
)
SELECT table_id, variable, position, last_position - position AS from_end, size, bins, is_class,
       CAST(product(size) OVER (PARTITION BY table_id ORDER BY position DESC) / size AS BIGINT)
           AS stride
FROM axis JOIN node USING (variable);

-- The weights of a weighted text. One applies to the part of a ratio's size between `ratio_from`
-- and `ratio_to`, for tokens with a count, in units, from `count_from` to below `count_to`. The
-- last is for the text's length.
CREATE OR REPLACE TEMP VIEW text_weights AS
SELECT member, variable, unit, term, term = 15 AS is_length,
       CASE WHEN term < 15 THEN [0, 4, 16, 64, 256][term % 5 + 1] END AS count_from,
       CASE WHEN term < 15 THEN [4, 16, 64, 256, 'inf'::DOUBLE][term % 5 + 1] END AS count_to,
       [0::DOUBLE, 0.5, 1.5][term // 5 + 1] AS ratio_from,
       [0.5, 1.5, 'inf'::DOUBLE][term // 5 + 1] AS ratio_to,
       weights[term + 1] AS weight
FROM (SELECT member, unnest(texts, max_depth := 2) FROM stored_components)
CROSS JOIN range(16) AS terms(term);

-- A Gaussian term is numbered within its member. It has a matrix for each class, or one for all.
CREATE OR REPLACE TEMP VIEW gaussian_terms AS
SELECT member, term, entry.weight, entry.unit, len(entry.variables) AS width,
       len(entry.roots) AS matrices
FROM (SELECT member, unnest(range(len(gaussians))) AS term, unnest(gaussians) AS entry
      FROM stored_components);

CREATE OR REPLACE TEMP VIEW gaussian_scores AS
WITH numbered AS (
    SELECT member, unnest(range(len(gaussians))) AS term, unnest(gaussians) AS entry
    FROM stored_components
),
axis AS (
    SELECT member, term, unnest(range(len(entry.variables))) AS axis,
           unnest(entry.variables) AS variable, unnest(entry.scores) AS scores
    FROM numbered
)
SELECT member, term, axis, variable, unnest(range(len(scores))) AS level, unnest(scores) AS score
FROM axis;

CREATE OR REPLACE TEMP VIEW gaussian_means AS
WITH numbered AS (
    SELECT member, unnest(range(len(gaussians))) AS term, unnest(gaussians) AS entry
    FROM stored_components
),
of_class AS (
    SELECT member, term, unnest(range(len(entry.means))) AS class_index, unnest(entry.means) AS means
    FROM numbered
)
SELECT member, term, class_index, unnest(range(len(means))) AS axis, unnest(means) AS mean
FROM of_class;

-- `class_index` is 0 for a matrix that all classes share. `a` is the row and `b` the column.
CREATE OR REPLACE TEMP VIEW gaussian_roots AS
WITH numbered AS (
    SELECT member, unnest(range(len(gaussians))) AS term, unnest(gaussians) AS entry
    FROM stored_components
),
of_class AS (
    SELECT member, term, unnest(range(len(entry.roots))) AS class_index, unnest(entry.roots) AS matrix
    FROM numbered
),
of_row AS (
    SELECT member, term, class_index, unnest(range(len(matrix))) AS a, unnest(matrix) AS roots
    FROM of_class
)
SELECT member, term, class_index, a, unnest(range(len(roots))) AS b, unnest(roots) AS root
FROM of_row;
