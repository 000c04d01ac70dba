-- In: the rows of groups with a gap in one variable, the `chosen` one, and a cut in that gap. Out: sums over the
-- rows on one side of the cut. A row's offset runs from 0 at the cut to 1 at the end of that side.
{% include "fit/_leverages.sql" %},

picked AS (
    SELECT *, CASE chosen {{ each(k, "WHEN # THEN z#", " ") }} END AS picked
    FROM scaled
),

sides AS (
    SELECT
        *,
        {{ dialect.underflow_safe("(picked - cut) / to_end", 30) }} AS past_cut,
        CASE WHEN (picked - cut) / to_end > 0 THEN 1 ELSE 0 END AS side
    FROM picked
    {{ dialect.fence }}
)

SELECT
    gid,
    sum(side) AS n,
    [CAST(sum({{ w }}side) AS DOUBLE), {{ each(k, "sum(%sside * v#)" % w) }}] AS sums,
    sum({{ w }}side * past_cut) AS inside,
    sum({{ w }}past_cut) AS total,
    sum({{ w }}past_cut * past_cut) AS square,
    min(CASE WHEN side = 1 THEN picked END) AS inside_edge,
    max(CASE WHEN side = 0 THEN picked END) AS outside_edge
FROM sides
GROUP BY gid
