-- In: the rows of some groups. Out: the moments and ranges of each group and cell, around the group's center.
{% from "fit/_sums.sql" import moments %}
{% include "fit/_deviations.sql" %},

members AS (SELECT *, {{ cell }} AS cell FROM deviations)

SELECT
    gid,
    cell,
    count(*) AS n,
    {% if design.time %}
    min(t) AS first_time,
    sum({{ w }}t) / sum(CASE WHEN t IS NOT NULL THEN {{ w }}1 END) AS mean_time,
    {% endif %}
    {{ moments("d", k, pairs_of(k), w) }},
    [{{ each(k, "min(z#)") }}] AS low,
    [{{ each(k, "max(z#)") }}] AS high
FROM members
GROUP BY gid, cell
