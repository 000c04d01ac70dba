-- In: the rows of groups with a term that follows a trend. Out: the sums that add a curve in time to the fit.
-- f runs from -1 at the first time to 1 at the last. A row without a time counts as in the middle.
{% from "checks/_curve.sql" import curve_sums %}
{% include "fit/_leverages.sql" %},

standardized AS (
    SELECT *, {{ dialect.underflow_safe("coalesce((t - middle) / to_end, 0)", 30) }} AS f
    FROM scaled
    {{ dialect.fence }}
)

SELECT gid, {{ curve_sums(1, k, w) }}
FROM standardized
GROUP BY gid
