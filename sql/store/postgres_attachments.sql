-- In: the names of relations that are about to be dropped and made anew.
-- Out: a description of everything else that would be lost with them, or that depends on them.
WITH relations AS (
    SELECT pg_class.*, typarray, CAST(CAST(pg_class.oid AS regclass) AS TEXT) AS name
    FROM pg_class
    JOIN pg_type ON pg_type.oid = reltype
    WHERE pg_class.oid = ANY(CAST(ARRAY[{{ names | map("text") | join(", ") }}] AS regclass[]))
),
dependents AS (
    SELECT classid, objid, objsubid
    FROM relations
    JOIN pg_depend ON deptype IN ('n', 'a') AND (
        (refclassid = CAST('pg_class' AS regclass) AND refobjid = relations.oid)
        OR (refclassid = CAST('pg_type' AS regclass) AND refobjid IN (reltype, typarray))
    )
)
-- Indexes, constraints, defaults, triggers, policies, rules, functions, views and columns of the row type.
SELECT coalesce(
    pg_describe_object(CAST('pg_class' AS regclass), view.ev_class, 0),
    pg_describe_object(classid, objid, objsubid)
) AS attachment
FROM dependents
LEFT JOIN pg_rewrite AS view
    ON classid = CAST('pg_rewrite' AS regclass) AND view.oid = objid AND rulename = '_RETURN'
WHERE view.oid IS NULL OR view.ev_class NOT IN (SELECT oid FROM relations)
UNION
SELECT format('row-level security of %s', name) FROM relations WHERE relrowsecurity OR relforcerowsecurity
UNION
SELECT format('option %s of %s', unnest(reloptions), name) FROM relations
UNION
SELECT format('tablespace of %s', name) FROM relations WHERE reltablespace <> 0
UNION
SELECT format('parent table of %s', name) FROM relations JOIN pg_inherits ON inhrelid = oid
UNION
SELECT format('security label on %s', name) FROM relations JOIN pg_seclabel ON objoid = oid
UNION
SELECT format('%s on %s.%I', CASE WHEN attnotnull THEN 'NOT NULL' ELSE 'grant' END, name, attname)
FROM relations
JOIN pg_attribute ON attrelid = oid
WHERE attnum > 0 AND NOT attisdropped AND (attnotnull OR cardinality(attacl) > 0)
ORDER BY 1
