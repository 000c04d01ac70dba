-- In: the rows that are not usable. Out: how many each group has. It runs only when there are some.
{% import "keys.sql" as key %}
{% include "fit/_observations.sql" %}

SELECT {{ key.names(keys) }}count(*) AS n_dropped{{ ", min(w) AS lightest" if design.weight }}
FROM observations
WHERE NOT coalesce(usable, false)
{{ key.group_by(keys) }}
