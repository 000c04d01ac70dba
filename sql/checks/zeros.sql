-- In: the rows of groups that lost some, under an outcome with a logarithm. Out: how many were lost to a zero.
{% import "keys.sql" as key %}
{% include "fit/_observations.sql" %},

asked AS (
    SELECT {{ key.of_group(keys) }}gid
    FROM {{ groups.relation }}
)

SELECT gid, count(*) AS n_zeros
FROM observations
JOIN asked ON {{ key.same(keys, groups.nullable, dialect) }}
WHERE NOT coalesce(isfinite(z{{ n_terms }}), false) AND (
    false
    {% for column in design.outcome.columns if column.kind in ("integer", "number") %}
    OR {{ column.alias }} = 0
    {% endfor %}
)
GROUP BY gid
