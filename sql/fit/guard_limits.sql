-- In: the rows that the guard is built on, and for each group a cap on their distance from its center.
-- Out: each group's largest distance under the cap, its number of isolated rows, and its ranges.
{% include "fit/_leverages.sql" %}

{% set distance = "unit_leverage - base_leverage" if design.absorb else "unit_leverage" %}
SELECT
    gid,
    max(CASE WHEN NOT isolated AND {{ distance }} < cap THEN {{ distance }} END) AS max_distance,
    count(CASE WHEN isolated THEN 1 END) AS n_isolated,
    [{{ each(measured, "min(#)") }}] AS low,
    [{{ each(measured, "max(#)") }}] AS high
FROM leverages
GROUP BY gid
