-- The tables and views of one PostgreSQL schema.
SELECT
    CAST(relname AS TEXT) AS name,
    CASE WHEN relkind IN ('v', 'm') THEN 'view' ELSE 'table' END AS kind,
    coalesce(obj_description(oid, 'pg_class'), '') AS comment
FROM pg_class
WHERE relnamespace = to_regnamespace(quote_ident({{ schema | text }}))
    AND relkind IN ('r', 'p', 'v', 'm', 'f')
