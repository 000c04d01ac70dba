-- In: the name of a table. Out: one row with what stands in the way of deleting its rows.
SELECT
    row_security_active(oid) AS hides_rows,
    (
        SELECT string_agg(pg_describe_object(tableoid, oid, 0), ', ')
        FROM pg_constraint
        WHERE confrelid = pg_class.oid AND confdeltype IN ('c', 'n', 'd')
    ) AS cascading_keys,
    relreplident = 'd'
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)
        AND EXISTS (
            SELECT FROM pg_publication_tables
            WHERE tablename = relname AND to_regnamespace(quote_ident(schemaname)) = relnamespace
        ) AS lacks_replica_identity
FROM pg_class
WHERE oid = to_regclass({{ name | text }})
