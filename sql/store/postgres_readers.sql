-- In: the name of a relation. Out: the views that read it, directly or through others, each after those
-- that it reads. `temporary` marks this session's temporary views.
WITH RECURSIVE readers (oid, depth) AS (
    SELECT CAST(to_regclass({{ name | text }}) AS oid), 0
    UNION
    SELECT pg_rewrite.ev_class, depth + 1
    FROM readers
    JOIN pg_depend ON pg_depend.refobjid = readers.oid AND pg_depend.classid = CAST('pg_rewrite' AS regclass)
    JOIN pg_rewrite ON pg_rewrite.oid = pg_depend.objid AND pg_rewrite.ev_class <> readers.oid
    WHERE rulename = '_RETURN'
)
SELECT
    format('%s.%I', CAST(relnamespace AS regnamespace), relname) AS view,
    pg_get_viewdef(oid) AS definition,
    coalesce(obj_description(oid, 'pg_class'), '') AS comment,
    relnamespace = pg_my_temp_schema() AS temporary
FROM readers
JOIN pg_class USING (oid)
WHERE depth > 0
GROUP BY oid, relnamespace, relname
ORDER BY max(depth)
