-- In: text columns of numbers. Out: the currencies of each, and whether it has a bare number other than 0.
{% import "read/cells.sql" as cells with context %}
{% import "read/formats.sql" as formats %}
SELECT
    position,
    coalesce(list(DISTINCT currency ORDER BY currency) FILTER (currency IS NOT NULL), []) AS currencies,
    coalesce(bool_or(TRY_CAST(replace(v, ',', '.') AS DOUBLE) <> 0), false) AS has_bare
FROM (SELECT position, v, {{ formats.currency_of("v") }} AS currency FROM {{ cells.values(columns, text) }})
GROUP BY position
ORDER BY position
