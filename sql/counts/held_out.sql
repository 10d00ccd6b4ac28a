-- The rows to hold out where there is no key. Equal rows step through the lots by the golden
-- ratio, so each gets its share however often it repeats.
SELECT row
FROM hashed
QUALIFY (hash % 1000000 + 618034 * row_number() OVER (PARTITION BY hash)) % 1000000 < {lots}
