-- Every key of a JSON Lines file in order of appearance, and how often one object has it at most.
WITH objects AS (
    SELECT json_keys(json) AS keys, row_number() OVER () AS n FROM read_json_objects({{ path }}, format = 'auto')
),

shapes AS (SELECT keys, min(n) AS n FROM objects GROUP BY keys),

uses AS (
    SELECT key, n, min(position) AS position, count(*) AS copies
    FROM shapes, unnest(keys) WITH ORDINALITY AS listed (key, position)
    GROUP BY key, n
)

SELECT key, max(copies) FROM uses GROUP BY key ORDER BY min([n, position])
