-- The statements that give a relation its present grants again, once it has been made anew.
SELECT format(
    'GRANT %s ON %s TO %s%s',
    privilege_type,
    {{ name | text }},
    CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS TEXT) END,
    CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END
) AS statement
FROM pg_class, aclexplode(relacl)
WHERE oid = to_regclass({{ name | text }})
