-- In: the usable rows of all groups. Out: their first and last time, and how many times there are.
{% include "fit/_observations.sql" %}

SELECT min(t) AS first_time, max(t) AS last_time, count(DISTINCT t) AS n_times
FROM observations
WHERE usable
