-- The rows to hold out where there is no key. Equal rows step through the lots.
SELECT row
FROM hashed
QUALIFY (lot + {step} * row_number() OVER (PARTITION BY hash)) % {lots} < {held}
