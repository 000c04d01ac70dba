-- In: the usable rows of a wide model. Out: the columns of each that any pass may read, for NumPy to work on.
{% include "fit/_deviations.sql" %}

SELECT COLUMNS('^(gid|[zdr][0-9]+|t|w|held|cluster|level|base_leverage|mean_time)$')
FROM deviations
