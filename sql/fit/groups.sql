-- The first pass of a wide model, whose moments and ranges NumPy takes. In: all rows. Out: the groups, and
-- their other totals. Without weight or time only the keys need be read, so a group may have no usable row.
{% import "keys.sql" as key %}
{% from "fit/_sums.sql" import other_totals with context %}
{% include "fit/_observations.sql" %}


SELECT {{ key.names(keys) }}{{ other_totals() }} count(*) AS n
FROM observations
{{ "WHERE usable" if design.weight or design.time }}
{{ key.group_by(keys) }}
