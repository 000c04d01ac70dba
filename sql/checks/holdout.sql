-- In: the held-out rows, in the basis of a fit on the other rows. Out: each group's sums over their errors.
{% set y = k - 1 %}
{% include "fit/_leverages.sql" %},

errors AS (
    SELECT
        *,
        u{{ y }} * u{{ y }} / ({{ "1 / w" if design.weight else "1" }} + unit_leverage) AS standard_square
    FROM leverages
    -- The other rows cannot predict one that needs a term they lack, such as a new category.
    WHERE true
    {% for j in aliased %}
        AND (scale_{{ j }} > 0 OR abs(u{{ j }}) <= alias_tolerance_{{ j }})
    {% endfor %}
    {{ dialect.fence }}
)

SELECT
    gid,
    count(*) AS n,
    {{ "sum(w)" if design.weight else "count(*)" }} AS weight,
    sum({{ w }}u{{ y }} * u{{ y }}) AS ss_res,
    sum({{ w }}(d{{ y }} - outcome_mean) * (d{{ y }} - outcome_mean)) AS ss_tot,
    sum(standard_square) AS standard_square,
    sum(CASE WHEN standard_square <= half_width * half_width THEN 1 ELSE 0 END) AS n_covered
FROM errors
GROUP BY gid
