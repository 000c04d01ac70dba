-- The unweighted leverage of each row of leverage 1, by which the guard knows these rows again.
{% include "fit/_leverages.sql" %}


SELECT gid, array_agg(reach) AS lone
FROM reaches
WHERE {{ w }}reach >= {{ lone_leverage | double }}
GROUP BY gid
