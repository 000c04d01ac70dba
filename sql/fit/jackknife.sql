-- In: the rows of the fitted groups. Out: for each group and cell, what leaving that cell out takes from the
-- group's moments. A cell is a cluster, or a block of times; rows without one are a cell of their own.
-- s are the unit-length coordinates: the terms, then for blocks the time, and last the residual.
{% from "fit/_sums.sql" import moments %}
{% set width = k + 1 if n_starts else k %}
{% set nested = design.absorb and not n_starts and design.cluster.sql == design.absorb.sql %}
{% include "fit/_leverages.sql" %},

members AS (
    SELECT
        gid,
        {% if n_starts %}
        CASE {{ each(n_starts, "WHEN t < starts_# THEN #", " ") }} WHEN t IS NOT NULL THEN {{ n_starts }} END AS cell,
        coalesce((t - {{ "mean_time" if design.absorb else "time_center" }}) * time_scale, 0) AS s{{ n_terms }},
        {% else %}
        {{ design.cluster.sql }} AS cell,
        {% endif %}
        {{ "level, base_leverage," if design.absorb }}
        {{ each(n_terms, "v# AS s#") }},
        v{{ n_terms }} AS s{{ width - 1 }},
        {{ "w" if design.weight else 1.0 | double }} AS w
    FROM leverages
    {{ dialect.fence }}
),

removed AS (
    SELECT gid, cell, 1 AS n, w, {{ each(width, "s#") }} FROM members
    {% if design.absorb and not nested %}
    -- Without the cell, the mean of each of its levels moves too. That takes away as much as one more row
    -- would, which held the sums of the level's rows in the cell, weighted by 1 / the weight of its other rows.
    UNION ALL
    SELECT gid, cell, 0, min(base_leverage) / (1 - min(base_leverage) * sum(w)), {{ each(width, "sum(w * s#)") }}
    FROM members
    GROUP BY gid, cell, level
    HAVING min(base_leverage) * sum(w) < CAST('0.9999999999' AS DOUBLE)
    {% endif %}
)

SELECT
    gid,
    cell,
    sum(n) AS n,
    {% if n_starts %}
    [{{ each(width, "sum(n * w * s%d * s#)" % n_terms) }}] AS time_products,
    {% endif %}
    {{ moments("s", width, pairs_of(width), "w * " if design.absorb else w) }}
FROM removed
GROUP BY gid, cell
