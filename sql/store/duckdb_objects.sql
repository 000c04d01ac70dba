-- The tables and views of one DuckDB schema: name, kind and comment.
WITH objects AS (
    SELECT database_name, schema_name, table_name AS name, 'table' AS kind, comment FROM duckdb_tables()
    UNION ALL
    SELECT database_name, schema_name, view_name, 'view', comment FROM duckdb_views()
)
SELECT lower(name), kind, coalesce(comment, '')
FROM objects
WHERE lower(database_name) = lower({{ catalog | text }}) AND lower(schema_name) = lower({{ schema | text }})
