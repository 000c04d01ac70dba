-- The macros of one DuckDB schema: name, kind and comment.
SELECT lower(function_name), 'macro', coalesce(comment, '')
FROM duckdb_functions()
WHERE lower(database_name) = lower({{ catalog | text }}) AND lower(schema_name) = lower({{ schema | text }})
