-- Every count table, straight from the file's own lists.
CREATE OR REPLACE TEMP VIEW counts AS
SELECT variables, "values", class, n FROM stored_counts WHERE bag = 0;
