-- In: the rows of some groups. Out: a random sample of each group, and its most influential rows.
{% set y = k - 1 %}
{% include "fit/_leverages.sql" %},

influences AS (
    SELECT
        *,
        {{ w }}v{{ y }} * v{{ y }} * leverage / greatest((1 - leverage) * (1 - leverage), 0.000000000001) AS influence,
        random() AS draw
    FROM leverages
),

-- Filtering first leaves only a few rows to sort.
candidates AS (
    SELECT
        gid,
        {{ (measured | list)[axis] }} AS x,
        z{{ y }} AS y,
        u{{ y }} AS residual,
        {{ "t" if design.time else "CAST(NULL AS DOUBLE)" }} AS t,
        coalesce(influence > notable OR isolated, false) AS influential,
        CASE WHEN isolated THEN 1000000 ELSE influence END AS influence,
        draw,
        most_points
    FROM influences
    WHERE draw < share OR influence > notable OR isolated
),

ranked AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY gid ORDER BY draw) AS by_chance,
        row_number() OVER (PARTITION BY gid ORDER BY influence DESC) AS by_influence
    FROM candidates
)

SELECT gid, x, y, residual, t, influential AND by_influence <= {{ most_influential }} AS influential
FROM ranked
WHERE by_chance <= most_points OR (influential AND by_influence <= {{ most_influential }})
