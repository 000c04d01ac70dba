-- The views that read a relation, directly or through others, and that r2pipe did not create.
WITH RECURSIVE readers (oid) AS (
    SELECT CAST(to_regclass({{ name | text }}) AS oid)
    UNION
    SELECT pg_rewrite.ev_class
    FROM readers
    JOIN pg_depend ON pg_depend.refobjid = readers.oid AND pg_depend.classid = CAST('pg_rewrite' AS regclass)
    JOIN pg_rewrite ON pg_rewrite.oid = pg_depend.objid
)
SELECT CAST(CAST(oid AS regclass) AS TEXT) AS view
FROM readers
JOIN pg_class USING (oid)
WHERE coalesce(obj_description(oid, 'pg_class'), '') NOT LIKE '%Managed by r2pipe (%).'
    AND relnamespace <> pg_my_temp_schema()
