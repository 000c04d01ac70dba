-- In: the rows of some groups. Out: their moments in each group's own basis, where no digits are lost to
-- offsets or collinearity.
{% from "fit/_sums.sql" import moments %}
{% include "fit/_coordinates.sql" %}

SELECT
    gid,
    count(*) AS n,
    {{ moments("u", k, pairs_of(k), w) }}
FROM coordinates
GROUP BY gid
