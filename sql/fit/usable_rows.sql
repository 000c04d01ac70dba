-- The rows of a wide model, for NumPy to sum.
{% import "macros.sql" as m %}
{% include "fit/_observations.sql" %}


SELECT gid, {{ "w" if design.weight else 1.0 | double }} AS w, z{{ range(design.measured | length) | join(", z") }}
FROM observations
JOIN {{ groups }} ON {{ m.same_keys(design.keys, nullable, dialect) }}
WHERE usable
