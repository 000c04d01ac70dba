-- In: the name of a relation. Out: its owner and its grants, as the statement that makes each
-- and the one that takes it back.
SELECT
    format('ALTER TABLE %s OWNER TO %s', {{ name | text }}, CAST(relowner AS regrole)) AS statement,
    '' AS undo
FROM pg_class
WHERE oid = to_regclass({{ name | text }})
UNION ALL
SELECT
    format(
        'GRANT %s ON %s TO %s%s',
        privilege_type, {{ name | text }}, role, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END
    ),
    format('REVOKE %s ON %s FROM %s', privilege_type, {{ name | text }}, role)
FROM
    pg_class,
    aclexplode(coalesce(relacl, acldefault('r', relowner))),
    coalesce(CAST(CAST(nullif(grantee, 0) AS regrole) AS TEXT), 'PUBLIC') AS role
WHERE oid = to_regclass({{ name | text }})
