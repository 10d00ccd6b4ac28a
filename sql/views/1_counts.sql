-- The model's description, and its raw counts. A NULL value is the null level; a cell with no row
-- has a count of zero.

CREATE OR REPLACE TEMP VIEW model AS FROM stored_model;
CREATE OR REPLACE TEMP VIEW classes AS FROM stored_classes;
CREATE OR REPLACE TEMP VIEW variables AS FROM stored_variables;
CREATE OR REPLACE TEMP VIEW levels AS FROM stored_levels;
CREATE OR REPLACE TEMP VIEW tokens AS FROM stored_tokens;

CREATE OR REPLACE TEMP VIEW counts AS
SELECT variables, "values", class, n FROM stored_counts WHERE bag = 0;

CREATE OR REPLACE TEMP VIEW class_counts AS
SELECT class, n FROM counts WHERE len(variables) = 0;

CREATE OR REPLACE TEMP VIEW attribute_counts AS
SELECT variables[1] AS variable, "values"[1] AS value, class, n
FROM counts WHERE len(variables) = 1;

CREATE OR REPLACE TEMP VIEW pair_counts AS
SELECT variables[1] AS variable_a, "values"[1] AS value_a,
       variables[2] AS variable_b, "values"[2] AS value_b, class, n
FROM counts WHERE len(variables) = 2;
