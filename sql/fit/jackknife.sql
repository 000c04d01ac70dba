-- In: the rows of the fitted groups. Out: for each group and cell, what leaving that cell out takes from the
-- group's moments. A cell is a cluster, or a block of times; rows without one are a cell of their own.
-- s are the unit-length coordinates: the terms, then for blocks the time, and last the residual.
{% from "fit/_sums.sql" import moments_or_rows with context %}
{% set width = k + 1 if n_starts else k %}
{% include "fit/_leverages.sql" %},

members AS (
    SELECT
        gid,
        {% if n_starts %}
        CASE WHEN t IS NULL THEN 0 {{ each(n_starts, "WHEN t < starts_# THEN # + 1", " ") }} ELSE {{ n_starts + 1 }} END AS cell,
        coalesce((t - {{ "mean_time" if levels else "time_center" }}) * time_scale, 0) AS s{{ n_terms }},
        {% else %}
        cluster AS cell,
        {% endif %}
        {{ "level, base_leverage," if levels }}
        {{ each(n_terms, "v# AS s#") }},
        v{{ n_terms }} AS s{{ width - 1 }},
        {{ "w" if design.weight else 1 | double }} AS w
    FROM leverages
    {{ dialect.fence }}
),

removed AS (
    SELECT gid, cell, w, {{ each(width, "s#") }} FROM members
    {% if levels and (n_starts or design.cluster.sql != design.absorb.sql) %}
    -- Without the cell, the mean of each of its levels moves too. That takes away as much as one more row
    -- would, which held the sums of the level's rows in the cell, weighted by 1 / the weight of its other rows.
    -- For blocks these come apart, after the real ones, since a group's own sums of time are needed too.
    UNION ALL
    SELECT
        gid,
        cell{{ " + %d" % (n_starts + 2) if n_starts }},
        min(base_leverage) / nullif(1 - min(base_leverage) * sum(w), 0),
        {{ each(width, "sum(w * s#)") }}
    FROM members
    GROUP BY gid, cell, level
    HAVING min(base_leverage) * sum(w) < {{ 0.9999999999 | double }}
    {% endif %}
)

{{ moments_or_rows("removed", "s", width, "w * " if levels else w, cell=true) }}
