-- In: the rows that are not usable. Out: how many each group has. It runs only when there are some.
-- A series' first rows have nothing to lag to, which is no fault of theirs, so they are not counted.
{% import "keys.sql" as key %}
{% include "fit/_observations.sql" %}

SELECT {{ key.names(keys) }}count({{ "CASE WHEN NOT warm_up THEN 1 END" if design.calendar | default(none) else "*" }}) AS n_dropped{{ ", min(w) AS lightest" if design.weight }}
FROM observations
WHERE NOT coalesce(usable, false)
{{ key.group_by(keys) }}
