-- The functions and aggregates of one PostgreSQL schema: name, kind and comment.
-- Of those that share a name, one that r2pipe did not make comes last.
SELECT CAST(proname AS TEXT) AS name, 'macro' AS kind, coalesce(comment, '') AS comment
FROM pg_proc, obj_description(oid, 'pg_proc') AS comment
WHERE pronamespace = to_regnamespace(quote_ident({{ schema | text }}))
ORDER BY comment LIKE '%Managed by r2pipe (%).' DESC NULLS LAST
