-- In: the rows of leverage 1. Out: each group's list of their unit leverages, by which the guard knows them.
{% include "fit/_leverages.sql" %}

SELECT gid, array_agg(unit_leverage) AS unit_leverages
FROM leverages
WHERE isolated
GROUP BY gid
