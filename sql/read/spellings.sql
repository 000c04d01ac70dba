-- In: text columns of numbers. Out: for each that spells one number in two ways, as 1.1 and 1.10, such a pair.
-- 1 and 1.0 count as one way.
{% import "read/cells.sql" as cells with context %}
WITH spelled AS (
    SELECT position, min(v) AS one, max(v) AS other
    FROM {{ cells.values(columns, text) }}
    WHERE TRY_CAST(v AS DOUBLE) IS NOT NULL
    GROUP BY position, TRY_CAST(v AS DOUBLE)
)

SELECT DISTINCT ON (position) position, one, other
FROM spelled
WHERE other NOT IN (one, one || '.0')
ORDER BY position, one
