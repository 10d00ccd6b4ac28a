-- One table the plain way, for `tan audit --source`.
SELECT {scope_id} AS scope_id, CAST([{levels}] AS INTEGER[]) AS levels, class_index, n
FROM (SELECT {columns} class_index, sum(weight) AS n FROM trained_rows GROUP BY ALL)
