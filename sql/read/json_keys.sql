-- In: JSON Lines files. Out: each file's keys in order of appearance. A key that one object repeats is listed
-- as often, so that using it is an error.
WITH objects AS (
    SELECT file_index, json_keys(json) AS keys, row_number() OVER () AS n
    FROM read_json_objects([{{ paths | map("text") | join(", ") }}], format = 'auto', hive_partitioning = false)
),

shapes AS (SELECT file_index, keys, min(n) AS n FROM objects GROUP BY file_index, keys),

uses AS (
    SELECT file_index, key, n, min(position) AS position, count(*) AS copies
    FROM shapes, unnest(keys) WITH ORDINALITY AS listed (key, position)
    GROUP BY file_index, key, n
),

names AS (SELECT file_index, repeat([key], max(copies)) AS copies, min([n, position]) AS place FROM uses GROUP BY file_index, key)

SELECT file_index, flatten(list(copies ORDER BY place)) AS keys FROM names GROUP BY file_index
