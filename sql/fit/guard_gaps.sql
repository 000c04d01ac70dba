-- In: the rows of groups that may have stray values, and for each term a fence below its mean and one above.
-- Out: for each group and term, how many values lie beyond each fence, and the nearest on either side of it.
{% include "fit/_deviations.sql" %}

{% set n = design.numeric | length %}
SELECT
    gid,
    [{{ each(n, "CAST(count(CASE WHEN z# < lower_fence_# THEN 1 END) AS DOUBLE)") }}] AS n_below,
    [{{ each(n, "max(CASE WHEN z# < lower_fence_# THEN z# END)") }}] AS nearest_below,
    [{{ each(n, "min(CASE WHEN z# >= lower_fence_# THEN z# END)") }}] AS low,
    [{{ each(n, "max(CASE WHEN z# <= upper_fence_# THEN z# END)") }}] AS high,
    [{{ each(n, "min(CASE WHEN z# > upper_fence_# THEN z# END)") }}] AS nearest_above,
    [{{ each(n, "CAST(count(CASE WHEN z# > upper_fence_# THEN 1 END) AS DOUBLE)") }}] AS n_above
FROM deviations
GROUP BY gid
