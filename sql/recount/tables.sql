-- Working tables for a recount on this machine.
CREATE TABLE encoded (partition INTEGER, place BIGINT, {columns} class_index INTEGER, weight DOUBLE);
CREATE TABLE found_tokens (
    partition INTEGER, place BIGINT, variable TEXT, token TEXT, class_index INTEGER, weight DOUBLE
);
