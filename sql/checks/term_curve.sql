-- In: the rows of groups whose residuals bend, with one numeric term `chosen` for each. Out: the sums that test
-- for a curve along that term.
{% from "checks/_curve.sql" import curve_sums %}
{% include "fit/_leverages.sql" %},

standardized AS (
    SELECT
        *,
        {{ dialect.underflow_safe("CASE chosen " ~ each(design.numeric | length, "WHEN # THEN d#", " ") ~ " END * term_scale", 30) }} AS f
    FROM scaled
    {{ dialect.fence }}
)

SELECT gid, {{ curve_sums(2, k, w) }}
FROM standardized
GROUP BY gid
