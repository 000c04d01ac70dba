-- The moments again, in each group's own basis, where they lose no digits to offsets or collinearity.
{% import "macros.sql" as m %}
{% include "fit/_coordinates.sql" %}


SELECT
    gid,
    count(*) AS n,
    {% if design.weight %}
    sum(w) AS weight,
    {% endif %}
    {{ m.moments("u", k, pairs, w) }} AS sums
FROM coordinates
GROUP BY gid
