-- The tables, views and macros of one schema in the current DuckDB database.
WITH objects AS (
    SELECT database_name, schema_name, table_name AS name, 'table' AS kind, comment FROM duckdb_tables()
    UNION ALL
    SELECT database_name, schema_name, view_name, 'view', comment FROM duckdb_views()
    UNION ALL
    SELECT database_name, schema_name, function_name, 'macro', comment FROM duckdb_functions()
)
SELECT lower(name), kind, coalesce(comment, '')
FROM objects
WHERE database_name = current_database()
    AND lower(schema_name) = lower({{ schema | text if schema else "current_schema()" }})
