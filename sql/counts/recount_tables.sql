-- Working tables for `tan audit --source`.
CREATE TABLE encoded (partition INTEGER, place BIGINT, {columns} class_index INTEGER, weight DOUBLE);
CREATE TABLE found_tokens (
    partition INTEGER, place BIGINT, variable TEXT, token TEXT, class_index INTEGER, weight DOUBLE
);
CREATE TABLE recount (scope_id INTEGER, levels INTEGER[], class_index INTEGER, n DOUBLE);
CREATE TABLE scopes AS SELECT DISTINCT scope_id, variables FROM stored_counts WHERE bag = 0;
