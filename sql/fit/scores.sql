-- In: the rows of the fitted groups. Out: the middle of each group's sandwich estimator, by itself.
{% from "fit/_sums.sql" import moments %}
{% include "fit/_leverages.sql" %},

squares AS (
    SELECT
        *,
        {{ w }}v{{ n_terms }} * v{{ n_terms }} AS square,
        CASE WHEN NOT (isolated OR only_row) THEN {{ w }}v{{ n_terms }} * v{{ n_terms }} / ((1 - leverage) * (1 - leverage)) END AS loo_square
    FROM leverages
    {{ dialect.fence }}
)

SELECT
    gid,
    count(*) AS n,
    count(CASE WHEN isolated THEN 1 END) AS n_isolated,
    {{ moments("v", n_terms, pairs_of(n_terms), w ~ ("loo_square * " if sandwich == "hc3" else "square * ")) }}
FROM squares
GROUP BY gid
