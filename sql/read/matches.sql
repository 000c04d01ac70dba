-- In: text columns, and a test of one value. Out: for each column with values that pass it, their number,
-- their share and one of them.
{% import "read/cells.sql" as cells with context %}
{% import "read/traits.sql" as traits %}
SELECT position, count_if(passes)::BIGINT AS n, n / count(*) AS share, first(v) FILTER (passes) AS example
FROM (SELECT position, v, {{ traits[test[0]](*test[1:]) }} AS passes FROM {{ cells.values(columns, text) }})
GROUP BY position
HAVING n > 0
ORDER BY position
