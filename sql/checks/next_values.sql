-- In: the rows of groups with several rows at an end of a variable's range. Out: for each of the numeric
-- variables, the values next to its two ends.
{% include "fit/_deviations.sql" %}


SELECT
    gid,
    [{{ each(numeric, "min(nullif(z#, low_#))") }}] AS next_low,
    [{{ each(numeric, "max(nullif(z#, high_#))") }}] AS next_high
FROM deviations
GROUP BY gid
