-- In: the usable rows. Out: each one's group, weight and values, for NumPy to sum.
{% import "keys.sql" as key %}
{% include "fit/_observations.sql" %},

numbered AS (SELECT {{ key.of_group(keys) }}gid FROM {{ groups.relation }})

SELECT gid, {{ "w" if design.weight else 1.0 | double }} AS w, {{ each(measured, "#") }}
FROM observations
JOIN numbered ON {{ key.same(keys, groups.nullable, dialect) }}
WHERE usable
